// Command protogen compiles DIR/schema/*.proto to Go files in DIR, without protoc.
package main

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log"
	"os"
	"path"
	"path/filepath"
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
	request, err := compile(filepath.Join(dir, "schema"))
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
		name := filepath.Join(dir, path.Base(file.GetName()))
		if err := os.WriteFile(name, []byte(file.GetContent()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func compile(schemaDir string) (*pluginpb.CodeGeneratorRequest, error) {
	sources, err := filepath.Glob(filepath.Join(schemaDir, "*.proto"))
	if err != nil {
		return nil, err
	}
	request := &pluginpb.CodeGeneratorRequest{}
	for _, source := range sources {
		request.FileToGenerate = append(request.FileToGenerate, importRoot+filepath.Base(source))
	}
	open := func(name string) (io.ReadCloser, error) {
		base, ours := strings.CutPrefix(name, importRoot)
		if !ours {
			return nil, fs.ErrNotExist
		}
		return os.Open(filepath.Join(schemaDir, base))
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
