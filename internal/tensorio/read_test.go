package tensorio

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func takes(dtype tensor.DType, dims ...int) Specs {
	return Specs{"x": {DType: dtype, Shape: tensor.Ranked(dims...)}}
}

var (
	pairs     = takes(tensor.Float32, -1, 2)
	floats    = takes(tensor.Float32, -1)
	sentences = takes(tensor.String, -1)
	features  = Specs{"age": takes(tensor.Int64, -1, 1)["x"], "city": sentences["x"]}
	weighted  = Specs{"x": floats["x"], "k": {DType: tensor.Float32, Shape: tensor.Ranked(-1), Optional: true}}
)

// readCase wants the tensors as fmt prints them, or part of an error's text.
type readCase struct {
	name, file string
	inputs     Specs
	options    Options
	want       string
}

func checkReads(t *testing.T, ext string, cases []readCase) {
	t.Helper()
	for _, c := range cases {
		values, err := decode([]byte(c.file), ext, c.inputs, c.options)
		got := strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(values), "map["), "]")
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && got != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.name, got, err, c.want)
		}
	}
}

const cleanPairs = "x:float32[2,2]{1.5 -2 3 4000.25}"

var csvCases = []readCase{
	{"plain", "1.5,-2\n3,4000.25\n", pairs, Options{}, cleanPairs},
	{"header, BOM and CRLF", "\ufeffa,b\r\n1.5,-2\r\n3,4000.25\r\n", pairs, Options{}, cleanPairs},
	{"title and blank lines", "Results, May 2024, draft\n\na,b\n1.5, -2\n,\n3,4000.25\n\n", pairs, Options{}, cleanPairs},
	{"padded title", "Results;\n;\na;b\n1,5;-2\n3;4.000,25", pairs, Options{}, cleanPairs},
	{"tabs and old Mac lines", "1.5\t−2\r3\t4,000.25\r", pairs, Options{}, cleanPairs},
	{"quoted decimal commas", "\"1,5\",-2\n3,\"4000,25\"", pairs, Options{}, cleanPairs},
	{"Excel's hint", "sep=;\n1.5;-2;\n3;4000.25;", pairs, Options{}, cleanPairs},
	{"savetxt", "# a b\n1.5e+00 -2\n3  4.00025e+03", pairs, Options{}, cleanPairs},
	{"pandas index", ",a,b\n0,1.5,-2\n1,3,4000.25", pairs, Options{}, cleanPairs},
	{"UTF-16", "\xff\xfe1\x00\t\x002\x00", pairs, Options{}, "x:float32[1,2]{1 2}"},
	{"column as one example", "1\n2", pairs, Options{}, "x:float32[1,2]{1 2}"},
	{"row as a vector", "1,2,3", floats, Options{}, "x:float32[3]{1 2 3}"},
	{"flattened examples", "1,2,3,4", takes(tensor.Uint8, -1, 2, 2, 1), Options{}, "x:uint8[1,2,2,1]{1 2 3 4}"},
	{"table as one image", "1,2\n3,4", takes(tensor.Uint8, -1, 2, 2, 1), Options{}, "x:uint8[1,2,2,1]{1 2 3 4}"},
	{"named columns", "People\nid;City;age\n7;\"Oslo; N\";30\n8;;41", features, Options{}, `age:int64[2,1]{30 41} city:string[2]{"Oslo; N" ""}`},
	{"named text", "x\n\"a, b\"\nx", sentences, Options{}, `x:string[2]{"a, b" "x"}`},
	{"text", "good film\nx", sentences, Options{}, `x:string[2]{"good film" "x"}`},
	{"told of a header", "0,1\n1.5,-2\n3,4000.25", pairs, Options{Header: WithHeader}, cleanPairs},
	{"told of commas", "1,500\n2,250", floats, Options{Decimal: DecimalComma}, "x:float32[2]{1.5 2.25}"},
	{"title that starts with a year", "2024 results\n------\n1.5,-2\n3,4000.25", pairs, Options{}, cleanPairs},
	{"title as wide as the table", "Results,2024\na,b\n1.5,-2\n3,4000.25", pairs, Options{}, cleanPairs},
	{"more titles than rows", "Results\nMay\n1,5;2", pairs, Options{}, "x:float32[1,2]{1.5 2}"},
	{"stray quotes", "\"Iris\" data\nw (\");h (\")\n1,5;-2\n3;4000,25", pairs, Options{}, cleanPairs},
	{"names that start with digits", "1x1,1x2\n1.5,-2\n3,4000.25", pairs, Options{}, cleanPairs},
	{"names like exponents", "E1,E2\n1.5,-2\n3,4000.25", pairs, Options{}, cleanPairs},
	{"a symbol for a name", "a,%\n1.5,-2\n3,4000.25", pairs, Options{}, cleanPairs},
	{"pandas' defaults", ",0,1\n0,1.5,-2\n1,3,4000.25", pairs, Options{}, cleanPairs},
	{"shuffled index", ",a,b\n7,1.5,-2\n2,3,4000.25", pairs, Options{}, cleanPairs},
	{"told of a header between spaces", "# a b\n1.5 -2\n3 4000.25", pairs, Options{Header: WithHeader}, cleanPairs},
	{"optional column", "x,k\n1,10", weighted, Options{}, "k:float32[1]{10} x:float32[1]{1}"},
	{"optional column left out", "a\n1\n2", weighted, Options{}, "x:float32[2]{1 2}"},
	{"empty string", "\"\"\n\na\n\" \"", sentences, Options{}, `x:string[3]{"" "a" " "}`},
	{"quotes in text", "a 5\" screen\n\"Good\" he said", sentences, Options{}, `x:string[2]{"a 5\" screen" "\"Good\" he said"}`},
	{"told of a header above text", "My films\nx\ngood", sentences, Options{Header: WithHeader}, `x:string[1]{"good"}`},

	{"usual name above text", "Review\ngood", sentences, Options{}, "line 1 may be a header"},
	{"title and name above text", "My films\nx\ngood", sentences, Options{}, "line 2 may be a header"},
	{"header with numbers", "name,2021\n1,2", pairs, Options{}, "pass --header yes"},
	{"mistyped first value", "1.5x\n2", floats, Options{}, `line 1, column 1: "1.5x"`},
	{"first row with another delimiter", "1;2\n3,4\n5,6", pairs, Options{}, "line 1 has 1 columns"},
	{"unknown first row", "?,?\n1,2", pairs, Options{}, `line 1, column 1: "?"`},
	{"units", "1kg,2kg\n3kg,4kg", pairs, Options{}, `line 2 is "3kg,4kg"`},
	{"open quote", "a\n\"b", sentences, Options{}, "line 2"},
	{"spreadsheet", "PK\x03\x04\x00", pairs, Options{}, "not plain text"},
	{"numbered header", "0,1\n1.5,2.5", pairs, Options{}, "line 1 may be a header"},
	{"one or two", "a\n1,5\n2,5", floats, Options{}, `line 2: "1,5" may be one number or two`},
	{"thousands or fraction", "1;2\n1,234;5", pairs, Options{}, `line 2: "1,234" may be a fraction or thousands`},
	{"mixed marks", "1,5;2\n1.5;2", pairs, Options{}, `line 2: "1.5" has a decimal point, but line 1`},
	{"short row", "1,2\n3\n4,5", pairs, Options{}, "line 2 has 1 columns"},
	{"gap", "1,2\n3,\n", pairs, Options{}, "line 2, column 2: a value is missing"},
	{"missing first row", "NA,NA\n1,2", pairs, Options{}, `line 1, column 1: "NA"`},
	{"word among values", "1,two\n3,4", pairs, Options{}, `line 1, column 2: "two"`},
	{"bad named cell", "city,age\nOslo,old", features, Options{}, `"age": line 2, column 2: "old"`},
	{"only a header", "a,b", pairs, Options{}, "no values"},
	{"empty", "\n", pairs, Options{}, "empty"},
	{"unnamed columns", "1,Oslo", features, Options{}, "name them in a header row"},
	{"Latin-1", "caf\xe9", sentences, Options{}, "not UTF-8"},
}

func TestCSV(t *testing.T) { checkReads(t, ".csv", csvCases) }

var jsonCases = []readCase{
	{"BOM", "\ufeff[[1.5, -2], [3, 4000.25]]", pairs, Options{}, cleanPairs},
	{"no batch", "[1, 2]", pairs, Options{}, "x:float32[1,2]{1 2}"},
	{"empty batch", "[]", pairs, Options{}, "x:float32[0,2]{}"},
	{"non-finite", `[NaN, Infinity, -Infinity, "NaN"]`, floats, Options{}, "x:float32[4]{NaN +Inf -Inf NaN}"},
	{"large integers", "[9007199254740993, -9223372036854775808, 2.0]", takes(tensor.Int64, -1), Options{}, "x:int64[3]{9007199254740993 -9223372036854775808 2}"},
	{"bytes", `["NaN \" NaN", {"b64": "/wA="}]`, sentences, Options{}, `x:string[2]{"NaN \" NaN" "\xff\x00"}`},
	{"by name", `{"age": 3, "city": "Oslo"}`, features, Options{}, `age:int64[1,1]{3} city:string[1]{"Oslo"}`},
	{"records", `{"instances": [{"age": 3}, {"age": 4}]}`, features, Options{}, "age:int64[2,1]{3 4}"},
	{"optional input left out", "[1]", weighted, Options{}, "x:float32[1]{1}"},
	{"optional input alone", `{"k": [1]}`, weighted, Options{}, "k:float32[1]{1}"},
	{"records with an optional input", `[{"x": 1, "k": 2}]`, weighted, Options{}, "k:float32[1]{2} x:float32[1]{1}"},

	{"ragged", "[[1, 2], [3]]", pairs, Options{}, "ragged: value[1] is a list of 1, but value[0] is a list of 2"},
	{"uneven depth", "[1, []]", floats, Options{}, "ragged"},
	{"uneven records", `[{"age": 3}, {"city": "a"}]`, features, Options{}, "lack this key"},
	{"null", "[[1, null]]", pairs, Options{}, "value[0][1]: got null"},
	{"fraction", "[1.5]", takes(tensor.Int32, -1), Options{}, `"1.5" is not a value of type int32`},
	{"range", "[-1]", takes(tensor.Uint8, -1), Options{}, "not a value of type uint8"},
	{"overflow", "[1e39]", floats, Options{}, "not a value of type float32"},
	{"number for text", "[1]", sentences, Options{}, "got a number"},
	{"syntax", "[1,\n2,]", floats, Options{}, "line 2: invalid JSON"},
	{"two values", "[1]\n[2]", floats, Options{}, "more text follows"},
	{"wrong names", `{"a": 1, "b": 2}`, features, Options{}, `none of the inputs ["age" "city"]`},
}

func TestJSON(t *testing.T) { checkReads(t, ".json", jsonCases) }

func TestConversion(t *testing.T) {
	file := func(value *tensor.Tensor) string {
		var data bytes.Buffer
		if err := npy.Encode(&data, value); err != nil {
			t.Fatal(err)
		}
		return data.String()
	}
	checkReads(t, ".npy", []readCase{
		{"float64", file(tensor.Vector(0.1, math.Inf(1))), pairs, Options{}, "x:float32[1,2]{0.1 +Inf}"},
		{"int64", file(tensor.Vector[int64](-128, 127)), takes(tensor.Int8, 2), Options{}, "x:int8[2]{-128 127}"},
		{"exact integer", file(tensor.Vector[int64](-1 << 40)), floats, Options{}, "x:float32[1]{-1.0995116e+12}"},
		{"mask", file(tensor.Vector(true, false)), takes(tensor.Int32, 2), Options{}, "x:int32[2]{1 0}"},
		{"inexact integer", file(tensor.Vector[int32](1<<24 + 1)), floats, Options{}, "cannot hold element 0, which is 16777217"},
		{"narrow", file(tensor.Vector[int64](0, 128)), takes(tensor.Int8, 2), Options{}, "cannot hold element 1"},
		{"NaN", file(tensor.Vector(math.NaN())), takes(tensor.Int64, 1), Options{}, "cannot hold"},
		{"not a bool", file(tensor.Vector[uint8](2)), takes(tensor.Bool, 1), Options{}, "cannot hold"},
		{"text", file(tensor.Vector("1")), floats, Options{}, "got string[1], but the input takes float32[?]"},
	})
}

func TestInlineSource(t *testing.T) {
	for source, want := range map[string]string{
		`"hi"`: `map[x:string[1]{"hi"}] <nil>`, `["hi"`: "ends before", "hi there": "quote it as JSON", "absent.txt": "absent.txt",
	} {
		if got := fmt.Sprintln(Read(source, sentences, Options{})); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}

func TestFileThatWasNotDownloaded(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
	for _, c := range []struct{ name, file, want string }{
		{"x.npy", pointer, "x.npy is a Git LFS pointer"}, {"x.wav", pointer, "x.wav is a Git LFS pointer"}, {"x.npz", "", "x.npz is empty"},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		if err := os.WriteFile(path, []byte(c.file), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(path, sentences, Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func fuzzFormat(f *testing.F, ext string) {
	image := takes(tensor.Float32, -1, 4, 3, 3)
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, inputs := range []Specs{pairs, floats, sentences, features, weighted, image} {
			values, err := decode(file, ext, inputs, Options{})
			for name, value := range values {
				if err == nil && value.DType() != inputs[name].DType {
					t.Errorf("got %v for %v", value, inputs[name])
				}
			}
		}
	})
}

func FuzzCSV(f *testing.F) {
	for _, c := range csvCases {
		f.Add([]byte(c.file))
	}
	fuzzFormat(f, ".csv")
}

func FuzzJSON(f *testing.F) {
	for _, c := range jsonCases {
		f.Add([]byte(c.file))
	}
	fuzzFormat(f, ".json")
}

func TestLabelsIgnoreBlankLinesAtTheEndOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "labels.txt")
	for text, want := range map[string][]string{"\ufeffcat \r\n\r\nsea lion\r\n  \r\n": {"cat", "", "sea lion"}, " \n": nil} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadLabels(path); !slices.Equal(got, want) || (err == nil) != (want != nil) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}
