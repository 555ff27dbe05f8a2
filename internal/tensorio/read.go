// Package tensorio moves tensors between a model and the files that people keep them in.
//
// Reading is guided by what the model's input takes. A file that could mean two
// things is refused with the reason, and never guessed at.
package tensorio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Spec is what an input takes.
type Spec struct {
	DType tensor.DType
	Shape tensor.Partial
	// Optional inputs are fed only by name.
	Optional bool
}

func (s Spec) String() string {
	if !s.Shape.Ranked {
		return s.DType.String() + " of any shape"
	}
	return s.DType.String() + s.Shape.String()
}

// Specs is the inputs that a source may feed, by name.
type Specs map[string]Spec

// Tensors is values by name.
type Tensors = map[string]*tensor.Tensor

// Options settles what a file does not say. The zero value works things out where that is safe.
type Options struct {
	Scale   Scale
	Header  Header
	Decimal Decimal
	Limits  limits.Set
}

// Read returns the tensors that source gives for some of the inputs, converted to their
// types and shapes where nothing is lost. The source is a file's path or a JSON value.
// With several inputs to choose from, it must name those that it feeds.
func Read(source string, inputs Specs, options Options) (Tensors, error) {
	data, err := readFile(source, options.Limits.AtLoad())
	if errors.Is(err, status.ResourceExhausted) {
		return nil, err
	} else if err != nil {
		return readInline(source, inputs, err)
	}
	if err := vfs.CheckDownloaded(bytes.NewReader(data), source); err != nil {
		return nil, err
	}
	values, err := decode(data, extension(source), inputs, options)
	if err != nil && len(data) == 0 {
		return nil, status.Invalidf("%s is empty", source)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return values, nil
}

// readInline reads a source that is not a file, and reports fileErr unless it looks like JSON.
func readInline(source string, inputs Specs, fileErr error) (Tensors, error) {
	value, err := parseJSON([]byte(source))
	if err == nil {
		return fromJSON(value, inputs)
	}
	if strings.IndexAny(strings.TrimSpace(source), `[{"`) == 0 {
		return nil, err
	}
	if _, spec, err := inputs.lone(); err == nil && spec.DType == tensor.String &&
		errors.Is(fileErr, fs.ErrNotExist) && extension(source) == "" {
		return nil, fmt.Errorf(`%w; to give text inline, quote it as JSON: '"like this"'`, fileErr)
	}
	return nil, fileErr
}

// readFile reads a path, which may be a pipe, or a URI.
func readFile(name string, limit int) ([]byte, error) {
	local, isLocal := vfs.LocalPath(name)
	if !isLocal {
		return vfs.ReadFile(vfs.System{}, name, limit)
	}
	if info, err := os.Stat(local); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		return vfs.ReadFile(vfs.System{}, name, limit)
	}
	file, err := os.Open(local)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content bytes.Buffer
	for step := 64 << 10; ; step = content.Len() { // a pipe has no size, and may have no end
		if err := limits.Reserve(2 * (content.Len() + step)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", name, err)
		}
		_, err := io.CopyN(&content, file, int64(step))
		switch {
		case content.Len() > limit:
			return nil, limits.Memory.Exceeded(limit, name)
		case errors.Is(err, io.EOF):
			return content.Bytes(), nil
		case err != nil:
			return nil, err
		}
	}
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

func decode(data []byte, ext string, inputs Specs, options Options) (Tensors, error) {
	switch ext {
	case ".npz":
		return decodeArchive(data, inputs, options.Limits)
	case ".json":
		value, err := parseJSON(toUTF8(data))
		if err != nil {
			return nil, err
		}
		return fromJSON(value, inputs)
	case ".csv", ".tsv":
		return decodeCSV(toUTF8(data), inputs, options)
	}
	name, spec, err := inputs.lone()
	if err != nil {
		return nil, err
	}
	var t *tensor.Tensor
	switch {
	case ext == ".npy":
		t, err = npy.Decode(data)
	case ext == ".pb":
		t, err = decodeProto(data)
	case spec.DType == tensor.String:
		t = tensor.Scalar(string(data))
	case ext == ".txt":
		return decodeCSV(toUTF8(data), inputs, options)
	case ext == ".png" || ext == ".jpg" || ext == ".jpeg" || isImage(data):
		t, err = decodeImage(data, spec, options)
	default:
		err = status.Invalidf("the file's extension must be .npy, .npz, .pb, .json, .csv, .tsv, .txt, .png, .jpg or .jpeg")
	}
	if err != nil {
		return nil, err
	}
	t, err = fit(t, spec)
	return Tensors{name: t}, err
}

// reserveParsed returns an error unless the process has room for the values of a text, which the separators count.
func reserveParsed(text []byte, separators string) error {
	const copies, valueBytes = 3, 96
	size := tensor.MulDims(copies, len(text))
	for _, separator := range []byte(separators) {
		size = tensor.AddDims(size, tensor.MulDims(valueBytes, bytes.Count(text, []byte{separator})))
	}
	return limits.Reserve(size)
}

// toUTF8 removes a byte order mark, and converts the UTF-16 that Windows programs write.
func toUTF8(data []byte) []byte {
	if bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff}) {
		if text, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(data); err == nil {
			return text
		}
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

func (s Specs) names() []string { return slices.Sorted(maps.Keys(s)) }

// lone returns the input that a value with no name feeds.
func (s Specs) lone() (string, Spec, error) {
	names := s.names()
	if required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return s[name].Optional }); len(required) == 1 {
		names = required
	}
	switch len(names) {
	case 0:
		return "", Spec{}, status.Invalidf("the model has no inputs")
	case 1:
		return names[0], s[names[0]], nil
	}
	return "", Spec{}, status.Invalidf("say which of the inputs %q this feeds, as NAME=FILE", names)
}

// pick converts the entries of a container that are named after inputs.
// A lone entry feeds a lone input, whatever its name.
func pick[V any](entries map[string]V, inputs Specs, convert func(V, Spec) (*tensor.Tensor, error)) (Tensors, error) {
	values := Tensors{}
	keys := slices.Sorted(maps.Keys(entries))
	for _, key := range keys {
		name := key
		spec, named := inputs[key]
		var err error
		if !named {
			if name, spec, err = inputs.lone(); err != nil || len(entries) > 1 {
				continue
			}
		}
		if values[name], err = convert(entries[key], spec); err != nil {
			return nil, fmt.Errorf("%q: %w", key, err)
		}
	}
	if len(values) == 0 {
		return nil, status.Invalidf("it holds %q, but none of the inputs %q", keys, inputs.names())
	}
	return values, nil
}

func decodeArchive(data []byte, inputs Specs, bounds limits.Set) (Tensors, error) {
	arrays, err := npy.DecodeArchive(data, bounds)
	if err != nil {
		return nil, err
	}
	return pick(arrays, inputs, fit)
}

func decodeProto(data []byte) (*tensor.Tensor, error) {
	var message pb.TensorProto
	if err := proto.Unmarshal(data, &message); err != nil || message.GetDtype() == 0 {
		return nil, status.Invalidf("not a serialized TensorProto")
	}
	return tensor.FromProto(&message)
}

// ReadLabels returns the lines of a text file, which name a classifier's classes in order.
func ReadLabels(path string) ([]string, error) {
	data, err := readFile(path, tensor.MaxBytes())
	if err == nil {
		err = vfs.CheckDownloaded(bytes.NewReader(data), path)
	}
	if err != nil {
		return nil, err
	}
	text := strings.TrimRight(string(unifyLineEnds(toUTF8(data))), " \t\n")
	if text == "" {
		return nil, status.Invalidf("%s has no labels", path)
	}
	labels := strings.Split(text, "\n")
	for i, label := range labels {
		labels[i] = strings.TrimSpace(label)
	}
	return labels, nil
}

func unifyLineEnds(text []byte) []byte {
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}
