// Package savedmodel reads SavedModels and frozen graphs, starts them in a session, and writes SavedModels.
package savedmodel

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	binaryName = "saved_model.pb"
	textName   = "saved_model.pbtxt"
	servingTag = "serve"
)

// File is a model's main file, decoded.
type File struct {
	// Path is the file's name, and Dir that of the folder which holds it, its variables and its assets.
	Path, Dir string
	// Frozen says that the file is a lone GraphDef. It then has one MetaGraph, which holds only that.
	Frozen     bool
	MetaGraphs []*pb.MetaGraphDef

	files vfs.FS
	whole bool // it was read with ReadWhole
}

// Read reads a SavedModel, given its folder or its main file, or a GraphDef. Each may be binary or text.
// It discards the fields that the schemas lack, which running a model does not need.
func Read(files vfs.FS, path string) (*File, error) { return ReadWithin(files, path, limits.Set{}) }

// ReadWithin is Read with other limits than the default ones.
func ReadWithin(files vfs.FS, path string, bounds limits.Set) (*File, error) {
	return read(files, path, decoder{bounds: bounds})
}

// ReadWhole is Read that keeps every field of a binary file, for training and for export.
func ReadWhole(files vfs.FS, path string) (*File, error) {
	return read(files, path, decoder{whole: true})
}

func read(files vfs.FS, path string, d decoder) (*File, error) {
	path, err := mainFile(files, path)
	if err != nil {
		return nil, err
	}
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := errors.Join(vfs.CheckDownloaded(file, path), checkKind(file, path)); err != nil {
		return nil, err
	}
	content, err := vfs.ReadAll(file, path, d.bounds.AtLoad())
	if err != nil {
		return nil, err
	}
	f := &File{Path: path, files: files, whole: d.whole}
	f.Dir, _ = vfs.Split(path)
	if err := f.decode(content, d); status.CodeOf(err) == status.ResourceExhausted || status.CodeOf(err) == status.InvalidArgument {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if err != nil {
		return nil, status.Errorf(status.DataLoss, "%s is truncated, damaged, or not a TensorFlow model: %w", path, err)
	}
	return f, nil
}

func mainFile(files vfs.FS, path string) (string, error) {
	info, err := files.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && exists(files, path+".index"):
		return "", foreign(path, checkpointAdvice)
	case errors.Is(err, fs.ErrNotExist) && exists(files, vfs.SetAside(path)):
		return "", fmt.Errorf("%w; an export was interrupted, and the earlier model is in %s", err, vfs.SetAside(path))
	case err != nil:
		return "", err
	case !info.IsDir():
		return path, nil
	}
	for _, name := range []string{binaryName, textName} {
		if _, err := files.Stat(vfs.Join(path, name)); !errors.Is(err, fs.ErrNotExist) {
			return vfs.Join(path, name), err
		}
	}
	return "", explainFolder(files, path)
}

func exists(files vfs.FS, name string) bool {
	_, err := files.Stat(name)
	return err == nil
}

// decode goes by content, since people give frozen graphs the name of a SavedModel's file, and the reverse.
func (f *File) decode(content []byte, d decoder) error {
	if len(content) == 0 {
		return errors.New("it is empty")
	}
	unmarshal := d.binary
	f.Frozen = content[0] != 0x08 && content[0] != 0x12 // the tags of a SavedModel's two fields
	if field, isText := firstTextField(content); isText {
		unmarshal = d.text
		content = bytes.TrimPrefix(content, []byte(byteOrderMark))
		f.Frozen = field != "saved_model_schema_version" && field != "meta_graphs"
	}
	var err error
	if f.Frozen {
		f.MetaGraphs = []*pb.MetaGraphDef{{GraphDef: new(pb.GraphDef)}}
		err = unmarshal(content, f.MetaGraphs[0].GraphDef)
	} else {
		model := new(pb.SavedModel)
		err = unmarshal(content, model)
		f.MetaGraphs = model.MetaGraphs
	}
	if err != nil && strings.Contains(err.Error(), "recursion depth") { // the library has no value for this error
		return limits.Nesting.Exceeded(d.bounds.Get(limits.Nesting), "the depth of its messages")
	}
	if err == nil && !slices.ContainsFunc(f.MetaGraphs, func(m *pb.MetaGraphDef) bool { return len(m.GetGraphDef().GetNode()) > 0 }) {
		return errors.New("it holds no graph")
	}
	return err
}

const byteOrderMark = "\ufeff"

// firstTextField returns the field with which a model in text form begins.
func firstTextField(content []byte) (field string, isText bool) {
	rest := bytes.TrimSpace(bytes.TrimPrefix(content, []byte(byteOrderMark)))
	for bytes.HasPrefix(rest, []byte("#")) {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
		rest = bytes.TrimSpace(rest)
	}
	// A binary graph starts with a newline and a length that may read as "#", but it soon has a control character.
	if bytes.ContainsRune(content[:min(len(content), 64)], 0x12) {
		return "", false
	}
	for _, field := range []string{"node", "library", "version", "debug_info", "saved_model_schema_version", "meta_graphs"} {
		if bytes.HasPrefix(rest, []byte(field)) {
			return field, true
		}
	}
	return "", false
}

// anyTypes resolves the types that a text model spells out inside Any fields.
type anyTypes struct{ *protoregistry.Types }

func (anyTypes) FindMessageByURL(url string) (protoreflect.MessageType, error) {
	if strings.HasSuffix(url, "/tensorflow.AssetFileDef") {
		return new(pb.AssetFileDef).ProtoReflect().Type(), nil
	}
	return new(pb.SummaryMetadata).ProtoReflect().Type(), nil // it has no fields, so the value is skipped
}

// Choose returns the MetaGraph that has exactly these tags. If tags is nil
// it is the one for serving, or the only one. A frozen graph ignores tags.
func (f *File) Choose(tags []string) (*pb.MetaGraphDef, error) {
	if f.Frozen || tags == nil && len(f.MetaGraphs) == 1 {
		return f.MetaGraphs[0], nil
	}
	wanted := tagSet(tags)
	if tags == nil {
		wanted = []string{servingTag}
	}
	var sets []string
	var serving []*pb.MetaGraphDef
	for _, meta := range f.MetaGraphs {
		set := tagSet(meta.GetMetaInfoDef().GetTags())
		if slices.Equal(set, wanted) {
			return meta, nil
		}
		if sets = append(sets, fmt.Sprintf("%q", set)); slices.Contains(set, servingTag) {
			serving = append(serving, meta)
		}
	}
	if tags == nil && len(serving) == 1 {
		return serving[0], nil
	}
	return nil, status.Errorf(status.NotFound, "%s has no graph with the tags %q; its tag sets are %s", f.Path, wanted, strings.Join(sets, ", "))
}

func tagSet(tags []string) []string { return slices.Compact(slices.Sorted(slices.Values(tags))) }
