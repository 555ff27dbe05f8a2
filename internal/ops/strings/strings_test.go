package strings_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/strings"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

type (
	ts    = optest.Tensors
	attrs = optest.Attrs
)

const invalid = status.InvalidArgument

func words(values ...string) *tensor.Tensor { return tensor.Vector(values...) }
func word(value string) *tensor.Tensor      { return tensor.Scalar(value) }
func ints(values ...int32) *tensor.Tensor   { return tensor.Vector(values...) }
func longs(values ...int64) *tensor.Tensor  { return tensor.Vector(values...) }

func TestElements(t *testing.T) {
	characters := attrs{"unit": "UTF8_CHAR"}
	optest.New(t, strings.Register).Check([]optest.Case{
		{Op: "StringLength", In: ts{words("é!", "")}, Want: ts{ints(3, 0)}},
		{Op: "StringLength", Attrs: characters, In: ts{words("é!")}, Want: ts{ints(2)}},
		{Op: "StringLower", In: ts{words("ÉAZ[")}, Want: ts{words("Éaz[")}},
		{Op: "StringUpper", Attrs: attrs{"encoding": "utf-8"}, In: ts{words("éß")}, Want: ts{words("ÉSS")}},
		{Op: "StringLower", Attrs: attrs{"encoding": "utf-8"}, In: ts{words("ΣΑΣΑΣ. Σ")}, Want: ts{words("σασας. σ")}},
		{Op: "StringStrip", In: ts{words("\t a b\n")}, Want: ts{words("a b")}},
		{Op: "StringToNumber", In: ts{words(" 1.5", "0x10", "-2e1")}, Want: ts{tensor.Vector[float32](1.5, 16, -20)}},
		{Op: "StringToNumber", Attrs: attrs{"out_type": tensor.Int32}, In: ts{words("2147483648")}, Code: invalid},
		{Op: "EncodeBase64", Attrs: attrs{"pad": true}, In: ts{words("\xfb\xff")}, Want: ts{words("-_8=")}},
		{Op: "DecodeBase64", In: ts{words("-_8=", "-_8")}, Want: ts{words("\xfb\xff", "\xfb\xff")}},
		{Op: "DecodeBase64", In: ts{words("+/8=")}, Code: invalid},
		{Op: "Substr", In: ts{word("river"), ints(1, -2), ints(2, 9)}, Want: ts{words("iv", "er")}},
		{Op: "Substr", Attrs: characters, In: ts{words("aéb"), ints(-2), ints(1)}, Want: ts{words("é")}},
		{Op: "Substr", In: ts{word("ab"), ints(3), ints(1)}, Code: invalid},
		{Op: "RegexFullMatch", In: ts{words("ab", "abc"), word("a|ab")}, Want: ts{tensor.Vector(true, false)}},
		{Op: "StaticRegexFullMatch", Attrs: attrs{"pattern": "("}, In: ts{words("a")}, Code: invalid},
		{Op: "RegexReplace", In: ts{words("a1b2"), word(`(\d)`), word(`<\1$\\>`)}, Want: ts{words(`a<1$\>b<2$\>`)}},
		{Op: "StaticRegexReplace", Attrs: attrs{"pattern": "a", "rewrite": "", "replace_global": false}, In: ts{words("banana")}, Want: ts{words("bnana")}},
	}...)
}

// The buckets are the examples in TensorFlow's documentation; the fingerprint is FarmHash's of no bytes.
func TestHashes(t *testing.T) {
	optest.New(t, strings.Register).Check([]optest.Case{
		{Op: "StringToHashBucket", Attrs: attrs{"num_buckets": 3}, In: ts{words("Hello", "TensorFlow", "2.x")}, Want: ts{longs(2, 0, 1)}},
		{Op: "StringToHashBucketFast", Attrs: attrs{"num_buckets": 3}, In: ts{words("Hello", "TensorFlow", "2.x")}, Want: ts{longs(0, 2, 2)}},
		{Op: "StringToHashBucketStrong", Attrs: attrs{"num_buckets": 3, "key": []int{1, 2}}, In: ts{words("Hello", "TF")}, Want: ts{longs(2, 0)}},
		{Op: "Fingerprint", In: ts{words(""), word("farmhash64")}, Want: ts{tensor.Of(binary.LittleEndian.AppendUint64(nil, 0x9ae16a3b2f90404f), 1, 8)}},
	}...)
}

func TestJoinAndSplit(t *testing.T) {
	square, dash := tensor.Of([]string{"a", "b", "c", "d"}, 2, 2), attrs{"separator": "-"}
	pairs := attrs{"separator": " ", "ngram_widths": []int{2}, "left_pad": "<", "right_pad": ">", "pad_width": -1, "preserve_short_sequences": false}
	h := optest.New(t, strings.Register)
	h.Check([]optest.Case{
		{Op: "StringJoin", Attrs: dash, In: ts{words("a", "b"), word("x")}, Want: ts{words("a-x", "b-x")}},
		{Op: "ReduceJoin", Attrs: dash, In: ts{square, ints(0, -1)}, Want: ts{word("a-c-b-d")}},
		{Op: "ReduceJoin", In: ts{square, ints(1)}, Want: ts{words("ab", "cd")}},
		{Op: "UnsortedSegmentJoin", Attrs: dash, In: ts{words("a", "b", "c"), ints(2, 0, 2), tensor.Scalar[int32](3)}, Want: ts{words("b", "", "a-c")}},
		{Op: "StringNGrams", Attrs: pairs, In: ts{words("a", "b", "c"), longs(0, 2, 3)}, Want: ts{words("< a", "a b", "b >", "< c", "c >"), longs(0, 3, 5)}},
		{Op: "StringSplit", In: ts{words("a,;b", "c"), word(";,")}, Want: ts{tensor.Of([]int64{0, 0, 0, 1, 1, 0}, 3, 2), words("a", "b", "c"), longs(2, 2)}},
		{Op: "StringSplitV2", In: ts{words("a<><>b"), word("<>")}, Want: ts{nil, words("a", "", "b"), longs(1, 3)}},
		{Op: "StringSplitV2", Attrs: attrs{"maxsplit": 1}, In: ts{words(" a  b c"), word("")}, Want: ts{nil, words("a", "b c"), nil}},
	}...)
	h.Limits[limits.Memory] = 100
	h.Check(
		optest.Case{Op: "AsString", Attrs: attrs{"width": 101}, In: ts{ints(1)}, Code: status.ResourceExhausted},
		optest.Case{Op: "RegexReplace", In: ts{words("0123456789"), word(""), word("0123456789")}, Code: status.ResourceExhausted},
	)
}

func TestFormatting(t *testing.T) {
	h := optest.New(t, strings.Register)
	var stdout, stderr bytes.Buffer
	h.Stdout, h.Stderr = &stdout, &stderr
	h.Check([]optest.Case{
		{Op: "AsString", Attrs: attrs{"width": 4, "fill": "0"}, In: ts{ints(-7)}, Want: ts{words("-007")}},
		{Op: "AsString", Attrs: attrs{"precision": 1, "scientific": true}, In: ts{tensor.Vector(1250.1, math.Inf(-1))}, Want: ts{words("1.3e+03", "-inf")}},
		{Op: "AsString", Attrs: attrs{"precision": 1}, In: ts{ints(1)}, Code: invalid},
		{
			Op: "StringFormat", Attrs: attrs{"template": "%s: %s", "summarize": 1},
			In: ts{word("x"), tensor.Of([]float32{0.1, 2, 3, 4, 5, 6}, 2, 3)}, Want: ts{word("\"x\": [[0.1 ... 3]\n [4 ... 6]]")},
		},
		{Op: "PrintV2", Attrs: attrs{"output_stream": "stdout", "end": "!"}, In: ts{word("hi")}},
		{Op: "PrintV2", Attrs: attrs{"output_stream": "file://log"}, In: ts{word("hi")}, Code: status.PermissionDenied},
		{Op: "Print", Attrs: attrs{"message": "x="}, In: ts{ints(9), ints(1, 2, 3, 4)}, Want: ts{ints(9)}},
	}...)
	if stdout.String() != "hi!" || stderr.String() != "x=[1 2 3...]\n" {
		t.Errorf("printed %q and %q", &stdout, &stderr)
	}
}

func TestPrintAppendsToAFile(t *testing.T) {
	h, name := optest.New(t, strings.Register), filepath.Join(t.TempDir(), "log")
	h.Files = vfs.Local{}
	for _, line := range []string{"one", "two"} {
		h.Do("PrintV2", attrs{"output_stream": "file://" + name}, word(line))
	}
	if got, err := os.ReadFile(name); string(got) != "one\ntwo\n" {
		t.Errorf("the file holds %q (%v)", got, err)
	}
}

func TestCaseMappingsMatchTheLibrary(t *testing.T) {
	var letters []string
	for char := range rune(0xffff) {
		letters = append(letters, "a"+string(char+1))
	}
	h := optest.New(t, strings.Register)
	for op, caser := range map[string]cases.Caser{"StringLower": cases.Lower(language.Und), "StringUpper": cases.Upper(language.Und)} {
		for i, got := range tensor.Data[string](h.Do(op, attrs{"encoding": "utf-8"}, words(letters...))[0]) {
			if want := caser.String(letters[i]); got != want {
				t.Fatalf("%s of %+q is %+q, want %+q", op, letters[i], got, want)
			}
		}
	}
}

func TestUnicode(t *testing.T) {
	from := func(name string) attrs { return attrs{"input_encoding": name, "output_encoding": "UTF-8"} }
	utf8 := attrs{"input_encoding": "UTF-8"}
	optest.New(t, strings.Register).Check([]optest.Case{
		{Op: "UnicodeDecode", Attrs: utf8, In: ts{words("é", "\xe2\x82a")}, Want: ts{longs(0, 1, 3), ints('é', 0xfffd, 'a')}},
		{Op: "UnicodeDecode", Attrs: attrs{"input_encoding": "UTF-8", "errors": "strict"}, In: ts{words("\xff")}, Code: invalid},
		{Op: "UnicodeDecodeWithOffsets", Attrs: utf8, In: ts{words("éa")}, Want: ts{longs(0, 2), ints('é', 'a'), longs(0, 2)}},
		{Op: "UnicodeEncode", Attrs: attrs{"output_encoding": "UTF-16-BE"}, In: ts{ints('a', 0x10000, -1), longs(0, 2, 3)}, Want: ts{words("\x00a\xd8\x00\xdc\x00", "\xff\xfd")}},
		{Op: "UnicodeTranscode", Attrs: from("UTF-16"), In: ts{words("\xff\xfea\x00")}, Want: ts{words("a")}},
		{Op: "UnicodeTranscode", Attrs: from("Shift_JIS"), In: ts{words("\x82\xa0a")}, Want: ts{words("あa")}},
		{Op: "UnicodeTranscode", Attrs: from("cp1252"), In: ts{words("\x80")}, Want: ts{words("€")}},
		{Op: "UnicodeScript", In: ts{ints('1', 'a', 'я', -1, 0xe000)}, Want: ts{ints(0, 25, 8, -1, 103)}},
	}...)
}

func BenchmarkHashBucket(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			optest.New(b, strings.Register).Bench(b, "StringToHashBucketFast", attrs{"num_buckets": 1000}, words(slices.Repeat([]string{"category"}, count)...))
		})
	}
}
