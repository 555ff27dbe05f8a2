package parsing_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/parsing"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	ts     = optest.Tensors
	attrs  = optest.Attrs
	types  = []tensor.DType
	shapes = []tensor.Partial
)

const invalid = status.InvalidArgument

func words(values ...string) *tensor.Tensor   { return tensor.Vector(values...) }
func longs(values ...int64) *tensor.Tensor    { return tensor.Vector(values...) }
func floats(values ...float32) *tensor.Tensor { return tensor.Vector(values...) }

// field encodes a length-delimited field.
func field(number protowire.Number, parts ...string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), strings.Join(parts, "")))
}

func entry(key, value string) string { return field(1, field(1, key), field(2, value)) }

// smallInts is a Feature of integers below 128.
func smallInts(values ...byte) string { return field(3, field(1, string(values))) }

var (
	unpackedOne = field(2, "\x0d\x00\x00\x80\x3f")
	full        = field(1, entry("n", smallInts(9)), entry("x", unpackedOne), entry("s", field(1, field(1, "a"))), entry("n", smallInts(1, 2)))
	scant       = field(1, entry("n", smallInts(3)))
)

// parseV2 parses n as sparse, padded and ragged, and x with a default.
func parseV2(examples, fallback *tensor.Tensor) (attrs, ts) {
	return attrs{
		"num_sparse": 1, "sparse_types": types{tensor.Int64}, "Tdense": types{tensor.Float32, tensor.Int64},
		"dense_shapes": shapes{tensor.Ranked(), tensor.Ranked(-1)}, "ragged_value_types": types{tensor.String}, "ragged_split_types": types{tensor.Int32},
	}, ts{examples, words(), words("n"), words("x", "n"), words("s"), fallback, longs(-1)}
}

func TestExamples(t *testing.T) {
	h := optest.New(t, parsing.Register)
	a, in := parseV2(words(full, scant), tensor.Scalar[float32](7))
	h.Check(optest.Case{Op: "ParseExampleV2", Attrs: a, In: in, Want: ts{
		tensor.Of([]int64{0, 0, 0, 1, 1, 0}, 3, 2), longs(1, 2, 3), longs(2, 2),
		floats(1, 7), tensor.Of([]int64{1, 2, 3, -1}, 2, 2), words("a"), tensor.Vector[int32](0, 1, 1),
	}})
	for _, bad := range []string{scant, full[:len(full)-1], field(1, entry("x", smallInts(1))), field(1, entry("x", field(2)))} {
		a, in := parseV2(words(bad), floats())
		h.Check(optest.Case{Op: "ParseExampleV2", Attrs: a, In: in, Code: invalid})
	}
	h.Check([]optest.Case{{
		Op:    "ParseExample",
		Attrs: attrs{"Nsparse": 0, "Ndense": 1, "sparse_types": types{}, "Tdense": types{tensor.Int64}, "dense_shapes": shapes{tensor.Ranked(2)}},
		In:    ts{words(full, ""), words(), tensor.Scalar("n"), longs(5, 6)}, Want: ts{tensor.Of([]int64{1, 2, 5, 6}, 2, 2)},
	}, {
		Op: "ParseSingleExample",
		Attrs: attrs{
			"num_sparse": 1, "sparse_keys": []string{"n"}, "dense_keys": []string{}, "sparse_types": types{tensor.Int64}, "Tdense": types{}, "dense_shapes": shapes{},
		},
		In: ts{tensor.Scalar(full)}, Want: ts{tensor.Of([]int64{0, 1}, 2, 1), longs(1, 2), longs(2)},
	}}...)
}

func TestSequenceExamples(t *testing.T) {
	sequence := scant + field(2, entry("t", field(1, smallInts(4))+field(1, smallInts(5))))
	list := func(more attrs) attrs {
		more["Nfeature_list_dense"], more["feature_list_dense_types"], more["feature_list_dense_shapes"] = 1, types{tensor.Int64}, shapes{tensor.Ranked()}
		more["Tcontext_dense"] = types{}
		return more
	}
	keyed := func(optional ...string) attrs {
		return list(attrs{
			"feature_list_dense_missing_assumed_empty": optional, "feature_list_dense_keys": []string{"t"},
			"context_sparse_keys": []string{}, "context_dense_keys": []string{}, "feature_list_sparse_keys": []string{},
		})
	}
	none, padded := words(), tensor.Of([]int64{4, 5, 0, 0}, 2, 2)
	optest.New(t, parsing.Register).Check([]optest.Case{
		{Op: "ParseSequenceExample", Attrs: keyed("t"), In: ts{words(sequence, ""), none}, Want: ts{padded, longs(2, 0)}},
		{Op: "ParseSequenceExample", Attrs: keyed(), In: ts{words(sequence, ""), none}, Code: invalid},
		{
			Op:    "ParseSequenceExampleV2",
			Attrs: list(attrs{"feature_list_ragged_value_types": types{tensor.Int64}, "feature_list_ragged_split_types": types{tensor.Int64}}),
			In:    ts{words(sequence, ""), none, none, none, none, none, words("t"), words("t"), tensor.Vector(true)},
			Want:  ts{padded, longs(2, 0), longs(4, 5), longs(0, 2, 2), longs(0, 1, 2)},
		},
		{
			Op: "ParseSingleSequenceExample", Attrs: list(attrs{"Ncontext_sparse": 0, "Ncontext_dense": 0, "Nfeature_list_sparse": 0}),
			In: ts{tensor.Scalar(sequence), none, tensor.Scalar("t"), tensor.Scalar("")}, Want: ts{longs(4, 5)},
		},
	}...)
}

func TestRecords(t *testing.T) {
	h := optest.New(t, parsing.Register)
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	plain := strings.Repeat("ab", 500)
	if _, err := io.WriteString(w, plain); errors.Join(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	gzipped, shorts := attrs{"compression_type": "GZIP"}, attrs{"out_type": tensor.Uint16, "little_endian": false}
	h.Check([]optest.Case{
		{Op: "DecodeCSV", In: ts{words(`"a,""b""",1`, "c,"), words(), longs(7)}, Want: ts{words(`a,"b"`, "c"), longs(1, 7)}},
		{Op: "DecodeCSV", Attrs: attrs{"select_cols": []int{1}}, In: ts{words("a,2,b"), floats()}, Want: ts{floats(2)}},
		{Op: "DecodeCSV", In: ts{words(`"a`), words()}, Code: invalid},
		{Op: "DecodeRaw", Attrs: shorts, In: ts{tensor.Scalar("\x01\x02")}, Want: ts{tensor.Vector[uint16](0x102)}},
		{Op: "DecodeRaw", Attrs: shorts, In: ts{tensor.Scalar("\x01")}, Code: invalid},
		{Op: "DecodePaddedRaw", Attrs: shorts, In: ts{words("\x01", "\x00\x02\x03"), tensor.Scalar[int32](2)}, Want: ts{tensor.Of([]uint16{0x100, 2}, 2, 1)}},
		{Op: "DecodeCompressed", Attrs: gzipped, In: ts{words(packed.String())}, Want: ts{words(plain)}},
		{Op: "DecodeCompressed", Attrs: gzipped, In: ts{words(plain)}, Code: status.DataLoss},
		{Op: "ParseTensor", Attrs: attrs{"out_type": tensor.Int64}, In: h.Do("SerializeTensor", nil, longs(1, 2)), Want: ts{longs(1, 2)}},
		{Op: "DecodeJSONExample", In: ts{words(`{"features": {"feature": {"n": {"int64List": {"value": [3]}}}}}`)}, Want: ts{words(scant)}},
	}...)
	h.Limits[limits.Memory] = 999
	h.Check(optest.Case{Op: "DecodeCompressed", Attrs: gzipped, In: ts{words(packed.String())}, Code: status.ResourceExhausted})
}

func FuzzParseExample(f *testing.F) {
	f.Add(full)
	h := optest.New(f, parsing.Register)
	f.Fuzz(func(t *testing.T, example string) {
		a, in := parseV2(words(example, scant), tensor.Scalar[float32](7))
		if _, err := h.Try("ParseExampleV2", a, in...); err != nil && status.CodeOf(err) != invalid {
			t.Fatal(err)
		}
	})
}

func BenchmarkParseExample(b *testing.B) {
	for _, count := range []int{100, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			a, in := parseV2(words(slices.Repeat([]string{full}, count)...), floats())
			optest.New(b, parsing.Register).Bench(b, "ParseExampleV2", a, in...)
		})
	}
}
