package npy

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func file(descr, fortran, shape, body string) []byte {
	text := fmt.Sprintf("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n", descr, fortran, shape)
	return []byte(magic + "\x01\x00" + string([]byte{byte(len(text)), 0}) + text + body)
}

var decodeCases = []struct {
	name string
	data []byte
	want string
}{
	{"scalar", file("'<i2'", "False", "()", "\x01\x02"), "int16[]{513}"},
	{"big-endian", file("'>f4'", "False", "(1,)", "\x3f\xc0\x00\x00"), "float32[1]{1.5}"},
	{"big-endian complex", file("'>c8'", "False", "()", "\x3f\x80\x00\x00\x40\x00\x00\x00"), "complex64[]{(1+2i)}"},
	{"fortran", file("'|u1'", "True", "(2, 3)", "\x01\x04\x02\x05\x03\x06"), "uint8[2,3]{1 2 3 4 5 6}"},
	{"fortran rank 3", file("'|u1'", "True", "(2, 2, 2)", "\x00\x04\x02\x06\x01\x05\x03\x07"), "uint8[2,2,2]{0 1 2 3 4 5 6 7}"},
	{"python 2", file("'|b1'", "False", "(2L,)", "\x00\x07"), "bool[2]{false true}"},
	{"bytes", file("'|S2'", "False", "(2,)", "a\x00bc"), `string[2]{"a" "bc"}`},
	{"unicode", file("'>U2'", "False", "()", "\x00\x00\x00\xe9\x00\x00\x00\x00"), `string[]{"é"}`},
	{"empty", file("'<f8'", "True", "(0, 3)", ""), "float64[0,3]{}"},

	{"not npy", []byte("1,2,3"), "not a .npy file"},
	{"short header", file("'<f4'", "False", "()", "")[:20], "ends inside its header"},
	{"short body", file("'<f4'", "False", "(100000,)", "abcd"), "cut short"},
	{"long body", file("'|u1'", "False", "(1,)", "abcd"), "3 bytes after"},
	{"overflow", file("'<f4'", "False", "(2000000000, 2000000000, 2000000000)", ""), "overflows"},
	{"negative", file("'<f4'", "False", "(-1,)", ""), "invalid dimension"},
	{"zero width", file("'|S0'", "False", "(100000,)", ""), "width of zero"},
	{"pickle", file("'|O'", "False", "()", ""), "pickled"},
	{"record", file("[('a', '<f4')]", "False", "()", "abcd"), "named fields"},
	{"date", file("'<M8[s]'", "False", "()", "abcdefgh"), "no counterpart"},
}

func TestDecode(t *testing.T) {
	for _, c := range decodeCases {
		got, err := Decode(c.data)
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && got.String() != c.want {
			t.Errorf("%s: got %v, %v; want %s", c.name, got, err, c.want)
		}
	}
}

func TestEncodeWritesWhatNumPyWrites(t *testing.T) {
	var got bytes.Buffer
	if err := Encode(&got, tensor.Vector[int16](1, 2)); err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n\x01\x00\x02\x00", "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }")
	if got.String() != want {
		t.Errorf("got %q, want %q", got.String(), want)
	}
	if err := Encode(&got, tensor.Scalar("a\x00")); err == nil {
		t.Error("a string that would lose its last byte was written")
	}
}

func sampleArchive(t testing.TB) []byte {
	var archive bytes.Buffer
	err := EncodeArchive(&archive, map[string]*tensor.Tensor{
		"x": tensor.Of([]float32{1, 2}, 2, 1), "a/b:0": tensor.Vector("one", "three"),
	})
	if err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

func TestArchive(t *testing.T) {
	data := sampleArchive(t)
	arrays, err := DecodeArchive(data, limits.Set{})
	if got, want := fmt.Sprint(arrays), `map[a/b:0:string[2]{"one" "three"} x:float32[2,1]{1 2}]`; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if _, err := DecodeArchive(bytes.Replace(data, []byte("three"), []byte("threw"), 1), limits.Set{}); err == nil {
		t.Error("a damaged array was accepted")
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range decodeCases {
		f.Add(c.data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := Decode(data)
		if err != nil {
			return
		}
		var encoded bytes.Buffer
		if err := Encode(&encoded, first); err != nil {
			t.Fatal(err)
		}
		second, err := Decode(encoded.Bytes())
		if err != nil || first.String() != second.String() || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Fatalf("%v came back as %v, %v", first, second, err)
		}
	})
}

func FuzzDecodeArchive(f *testing.F) {
	f.Add(sampleArchive(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if arrays, err := DecodeArchive(data, limits.Set{}); (arrays == nil) == (err == nil) {
			t.Fatalf("got %v and %v", arrays, err)
		}
	})
}
