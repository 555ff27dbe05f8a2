package bundle

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/table"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const dataSuffix = ".data-00000-of-00001"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, items ...Item) (prefix string) {
	t.Helper()
	prefix = filepath.Join(t.TempDir(), "c")
	if err := Write(vfs.Local{}, prefix, items); err != nil {
		t.Fatal(err)
	}
	return prefix
}

func expect(t *testing.T, r *Reader, name, slice string, want *tensor.Tensor) {
	t.Helper()
	got := must(must(r.Select(name, must(ParseSlice(slice)))).Read())
	if err := optest.Compare(got, want, 0, 0); err != nil {
		t.Errorf("%s %s: %v", name, slice, err)
	}
}

// scripts/make_fixtures.py had TensorFlow write these.
func TestReadsBothOfTensorFlowsFormats(t *testing.T) {
	for _, prefix := range []string{"testdata/v1", "testdata/v[1]", "testdata/v2"} {
		r := must(Open(vfs.Local{}, prefix))
		if names := r.Names(); !slices.Equal(names, []string{"count", "grid", "words"}) {
			t.Errorf("%s holds %q", prefix, names)
		}
		expect(t, r, "count", "", tensor.Scalar[int64](-7))
		expect(t, r, "words", "", tensor.Vector("", "two"))
		expect(t, r, "grid", "2 200 -:69,2", tensor.Of([]float32{69, 70, 269, 270}, 2, 2))
	}
}

func TestEveryTypeRoundTrips(t *testing.T) {
	items := []Item{
		{Name: "string", Value: tensor.Vector("a", "", strings.Repeat("\xff", 300))},
		{Name: "no strings", Value: tensor.Vector[string]()},
		{Name: "empty", Value: tensor.Of([]float32{}, 2, 0)},
		{Name: "large", Value: tensor.Vector(slices.Repeat([]int32{1, 2, 3}, smallData/11)...)},
	}
	for _, dtype := range tensor.DTypes() {
		if size := dtype.Size(); size > 0 {
			items = append(items, Item{Name: dtype.String(), Value: must(tensor.FromBytes(dtype, tensor.Shape{2, 1}, bytes.Repeat([]byte{1, 0}, size)))})
		}
	}
	r := must(Open(vfs.Local{}, write(t, items...)))
	defer r.Close()
	for _, item := range items {
		expect(t, r, item.Name, "", item.Value)
	}
}

func TestSlices(t *testing.T) {
	r := must(Open(vfs.Local{}, write(t,
		Item{"s", tensor.Of([]string{"a", "d"}, 2, 1), must(ParseSlice("2 3 -:0,1"))},
		Item{"s", tensor.Of([]string{"b", "c"}, 1, 2), must(ParseSlice("2 3 0,1:1,2"))})))
	expect(t, r, "s", "2 3 0,1:-", tensor.Of([]string{"a", "b", "c"}, 1, 3))
	if _, err := r.Read("s"); !errors.Is(err, status.InvalidArgument) {
		t.Errorf("a tensor with a hole gave %v", err)
	}
	for _, text := range []string{"4", "-", "4 -:-", "4 3,2", "4 1", "4 -1,2", "x -", "9999999999 9999999999 9999999999 -:-:-"} {
		if _, err := ParseSlice(text); !errors.Is(err, status.InvalidArgument) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestOrderedNumbersSortAsTheirValues(t *testing.T) {
	var previous []byte
	for _, value := range []int64{-1 << 63, -8193, -8192, -65, -64, -1, 0, 63, 64, 8191, 8192, 1 << 55, 1<<63 - 1} {
		code := appendOrdered(nil, value)
		if bytes.Compare(previous, code) >= 0 {
			t.Errorf("%d is %x, after %x", value, code, previous)
		}
		previous = code
	}
}

func TestDamageNamesTheFileAndTheCause(t *testing.T) {
	flip := func(content []byte) []byte { content[len(content)/4] ^= 1; return content }
	cut := func(content []byte) []byte { return content[:len(content)-1] }
	pointer := func([]byte) []byte { return []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\n") }
	bigEndian := func([]byte) []byte {
		return table.Encode([]table.Entry{{Value: must(proto.Marshal(&pb.BundleHeaderProto{Endianness: pb.BundleHeaderProto_BIG}))}})
	}
	for _, c := range []struct {
		suffix string
		damage func([]byte) []byte
		cause  string
	}{
		{dataSuffix, flip, `checksum of "w"`}, {dataSuffix, cut, "truncated"}, {dataSuffix, pointer, "Git LFS"}, {dataSuffix, nil, "missing"},
		{".index", flip, "checksum"}, {".index", cut, "truncated"}, {".index", pointer, "Git LFS"}, {".index", nil, "no checkpoint"},
		{".index", bigEndian, "big-endian"},
	} {
		for _, size := range []int{100, smallData} {
			prefix := write(t, Item{Name: "w", Value: tensor.Vector(make([]uint8, size)...)})
			name := prefix + c.suffix
			content := must(os.ReadFile(name))
			err := os.Remove(name)
			if c.damage != nil {
				err = os.WriteFile(name, c.damage(content), 0o600)
			}
			r, err := Open(vfs.Local{}, must(prefix, err))
			if err == nil && size == smallData && strings.HasPrefix(c.cause, "checksum of") {
				_, err = r.Read("w")
				_ = r.Close()
			}
			if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("%s of %d bytes: got %v, want %q", c.suffix, size, err, c.cause)
			}
		}
	}
}

// fullDisk fails to create files once it has made a number of them.
type fullDisk struct {
	vfs.Local
	left *int
}

func (d fullDisk) Create(name string) (vfs.Writer, error) {
	if *d.left--; *d.left < 0 {
		return nil, errors.New("no space left")
	}
	return d.Local.Create(name)
}

func TestFailedWriteKeepsTheOldCheckpoint(t *testing.T) {
	prefix := write(t, Item{Name: "w", Value: tensor.Scalar("old")})
	for left := range 2 {
		if Write(fullDisk{left: &left}, prefix, []Item{{Name: "w", Value: tensor.Scalar("new")}}) == nil {
			t.Fatal("the write succeeded")
		}
		expect(t, must(Open(vfs.Local{}, prefix)), "w", "", tensor.Scalar("old"))
		if names := must(os.ReadDir(filepath.Dir(prefix))); len(names) != 2 {
			t.Errorf("the folder holds %v", names)
		}
	}
}

// FuzzOpen changes one value of a table and seals it again, so that checksums do not hide the parser.
func FuzzOpen(f *testing.F) {
	names := [2]string{"v1", "v2.index"}
	var tables [2][]table.Entry
	for format, name := range names {
		tables[format] = must(table.Decode(must(os.ReadFile("testdata/" + name))))
		for row, entry := range tables[format] {
			f.Add(uint8(format), uint8(row), entry.Value, must(os.ReadFile("testdata/v2"+dataSuffix)))
		}
	}
	f.Fuzz(func(t *testing.T, format, row uint8, value, data []byte) {
		rows, name := slices.Clone(tables[format%2]), names[format%2]
		rows[int(row)%len(rows)].Value = value
		r, err := Open(vfs.FromFS(fstest.MapFS{name: {Data: table.Encode(rows)}, "v2" + dataSuffix: {Data: data}}, "."), name[:2])
		if err != nil {
			return
		}
		for _, name := range r.Names() {
			if found, err := r.Select(name, nil); err == nil {
				if got, err := found.Read(); err == nil && (got.DType() != found.DType || !got.Shape().Equal(found.Shape)) {
					t.Errorf("%q was promised as %v%v, and is %v", name, found.DType, found.Shape, got)
				}
			}
		}
	})
}

func FuzzStrings(f *testing.F) {
	content, _ := encodeStrings([]string{"a", "", "bc"})
	f.Add(uint8(3), content)
	f.Fuzz(func(t *testing.T, count uint8, content []byte) {
		values := make([]string, count)
		if _, ok := decodeStrings(values, content); ok && len(strings.Join(values, "")) > len(content) {
			t.Errorf("%q gave %q", content, values)
		}
	})
}
