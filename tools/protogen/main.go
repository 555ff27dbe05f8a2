// Command protogen compiles the .proto files of DIR/schema and DIR/*/schema, without protoc.
// Each Go file goes beside its schema folder.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/pluginpb"
)

// importRoot is the path under which the schemas register themselves.
const importRoot = "runnel/wire/"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: protogen DIR")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(dir string) error {
	sources, err := findSources(dir)
	if err != nil {
		return err
	}
	request, err := compile(sources)
	if err != nil {
		return err
	}
	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	for _, file := range plugin.Files {
		if file.Generate {
			gengo.GenerateFile(plugin, file)
		}
	}
	response := plugin.Response()
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	for _, file := range response.File {
		base := path.Base(file.GetName())
		source := sources[importRoot+strings.TrimSuffix(base, ".pb.go")+".proto"]
		name := filepath.Join(filepath.Dir(source), "..", base)
		if err := os.WriteFile(name, []byte(file.GetContent()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// findSources maps the name by which each schema is imported to its file.
func findSources(dir string) (map[string]string, error) {
	sources := map[string]string{}
	for _, pattern := range []string{"schema/*.proto", "*/schema/*.proto"} {
		files, err := filepath.Glob(filepath.Join(dir, pattern))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			name := importRoot + filepath.Base(file)
			if other, taken := sources[name]; taken {
				return nil, fmt.Errorf("%s and %s have the same name", other, file)
			}
			sources[name] = file
		}
	}
	return sources, nil
}

func compile(sources map[string]string) (*pluginpb.CodeGeneratorRequest, error) {
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: slices.Sorted(maps.Keys(sources))}
	open := func(name string) (io.ReadCloser, error) {
		file, ours := sources[name]
		if !ours {
			return nil, fs.ErrNotExist
		}
		return os.Open(file)
	}
	compiler := protocompile.Compiler{
		Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{Accessor: open}),
	}
	files, err := compiler.Compile(context.Background(), request.FileToGenerate...)
	if err != nil {
		return nil, err
	}
	listed := map[string]bool{}
	var listAfterImports func(protoreflect.FileDescriptor)
	listAfterImports = func(file protoreflect.FileDescriptor) {
		if listed[file.Path()] {
			return
		}
		listed[file.Path()] = true
		for i := range file.Imports().Len() {
			listAfterImports(file.Imports().Get(i).FileDescriptor)
		}
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
	}
	for _, file := range files {
		listAfterImports(file)
	}
	return request, nil
}
