package lookup_test

import (
	"io/fs"
	"strconv"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/ops/lookup"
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

var (
	words   = tensor.Vector[string]
	ids     = tensor.Vector[int64]
	id      = tensor.Scalar[int64]
	missing = id(-1)
)

// vocabulary returns the attributes of a table from strings to int64, and of its export.
func vocabulary() attrs {
	return attrs{
		"key_dtype": tensor.String, "value_dtype": tensor.Int64, "Tkeys": tensor.String, "Tvalues": tensor.Int64,
		"use_node_name_sharing": true,
	}
}

func TestStatic(t *testing.T) {
	for create, version := range map[string]string{"HashTable": "", "HashTableV2": "V2", "AnonymousHashTable": "V2"} {
		h := optest.New(t, lookup.Register)
		table := h.Do(create, vocabulary())[0]
		h.Check([]optest.Case{
			{Op: "LookupTableFind" + version, In: ts{table, words("a"), missing}, Code: status.FailedPrecondition},
			{Op: "LookupTableSize" + version, In: ts{table}, Want: ts{id(0)}},
			{Op: "InitializeTable" + version, In: ts{table, words("a", "a"), ids(1, 2)}, Code: status.FailedPrecondition},
			{Op: "InitializeTable" + version, In: ts{table, words("a", "b"), ids(1, 2)}},
			{Op: "LookupTableImport" + version, In: ts{table, words("a", "b"), ids(1, 2)}},
			{Op: "LookupTableImport" + version, In: ts{table, words("c"), ids(3)}, Code: status.FailedPrecondition},
			{Op: "LookupTableFind" + version, In: ts{table, words("b", "c", "a"), missing}, Want: ts{ids(2, -1, 1)}},
			{Op: "LookupTableFind" + version, In: ts{table, words("b", "c"), ids(-5, -6)}, Want: ts{ids(2, -5)}},
			{Op: "LookupTableImport" + version, In: ts{table, words(), ids()}, Code: invalid},
			{Op: "LookupTableFind" + version, In: ts{table, ids(1), missing}, Code: invalid},
			{Op: "LookupTableInsert" + version, In: ts{table, words("c"), ids(3)}, Code: status.Unimplemented},
			{Op: "LookupTableExport" + version, Attrs: vocabulary(), In: ts{table}, Want: ts{words("a", "b"), ids(1, 2)}},
		}...)
	}
}

func TestSharing(t *testing.T) {
	h := optest.New(t, lookup.Register)
	h.Do("LookupTableImportV2", nil, h.Do("HashTableV2", vocabulary())[0], words("a"), ids(1))
	named, private := vocabulary(), vocabulary()
	named["shared_name"], private["use_node_name_sharing"] = "HashTableV2", false
	h.Check([]optest.Case{
		{Op: "LookupTableSizeV2", In: h.Do("HashTableV2", named), Want: ts{id(1)}},
		{Op: "LookupTableSizeV2", In: h.Do("HashTableV2", private), Want: ts{id(0)}},
	}...)
}

func TestMutable(t *testing.T) {
	for _, create := range []string{"MutableHashTableV2", "AnonymousMutableHashTable", "MutableDenseHashTableV2", "AnonymousMutableDenseHashTable"} {
		h, declared := optest.New(t, lookup.Register), vocabulary()
		var reserved ts
		if declared["initial_num_buckets"] = 4; strings.Contains(create, "Dense") {
			reserved = ts{tensor.Scalar(""), tensor.Scalar("$")}
		}
		table := h.Do(create, declared, reserved...)[0]
		h.Do("LookupTableInsertV2", nil, table, words("a", "b", "a longer key", "d", "a"), ids(1, 2, 3, 4, 5))
		h.Do("LookupTableRemoveV2", nil, table, words("b", "z"))
		saved := h.Do("LookupTableExportV2", vocabulary(), table)
		h.Check([]optest.Case{
			{Op: "LookupTableInsertV2", In: ts{table, words("e"), ids(6, 7)}, Code: invalid},
			{Op: "LookupTableInsertV2", In: ts{table, words("e"), ids(6)}},
			{Op: "LookupTableSizeV2", In: ts{table}, Want: ts{id(4)}},
			{Op: "LookupTableImportV2", In: append(ts{table}, saved...)},
			{Op: "LookupTableSizeV2", In: ts{table}, Want: ts{id(3)}},
			{Op: "LookupTableFindV2", In: ts{table, words("a", "b", "a longer key", "d", "e"), missing}, Want: ts{ids(5, -1, 3, 4, -1)}},
		}...)
	}
}

func TestTableOfTensors(t *testing.T) {
	for _, create := range []string{"MutableHashTableOfTensorsV2", "AnonymousMutableHashTableOfTensors"} {
		h, declared := optest.New(t, lookup.Register), vocabulary()
		declared["value_shape"] = tensor.Ranked(2)
		table := h.Do(create, declared)[0]
		pairs := func(values ...int64) *tensor.Tensor { return tensor.Of(values, 2, 2) }
		h.Check([]optest.Case{
			{Op: "LookupTableInsertV2", In: ts{table, words("a", "b"), pairs(1, 2, 3, 4)}},
			{Op: "LookupTableFindV2", In: ts{table, words("b", "c"), ids(8, 9)}, Want: ts{pairs(3, 4, 8, 9)}},
			{Op: "LookupTableFindV2", In: ts{table, words("b", "c"), pairs(5, 6, 7, 8)}, Want: ts{pairs(3, 4, 7, 8)}},
			{Op: "LookupTableFindV2", In: ts{table, words("b"), missing}, Code: invalid},
		}...)
	}
}

// Checkpoints hold the buckets, so keys must lie where TensorFlow puts them.
func TestDenseBuckets(t *testing.T) {
	for _, c := range []struct {
		empty, deleted, keys *tensor.Tensor
		want                 []int64
	}{
		{id(-1), id(-2), ids(1, 9, 17), []int64{0, 1, 2, 0, 3, 0, 0, 0}},
		{ids(0, 0), ids(0, 1), tensor.Of([]int64{1, 2, 3, 4, 500, -6}, 3, 2), []int64{0, 0, 0, 1, 0, 3, 0, 2}},
		{tensor.Scalar(""), tensor.Scalar("$"), words("a", "eight ch", "more than sixteen bytes"), []int64{0, 2, 0, 3, 1, 0, 0, 0}},
	} {
		h, declared := optest.New(t, lookup.Register), vocabulary()
		declared["key_dtype"], declared["Tkeys"], declared["initial_num_buckets"] = c.keys.DType(), c.keys.DType(), 8
		table := h.Do("MutableDenseHashTableV2", declared, c.empty, c.deleted)[0]
		h.Check([]optest.Case{
			{Op: "LookupTableInsertV2", In: ts{table, c.keys, ids(1, 2, 3)}},
			{Op: "LookupTableExportV2", Attrs: declared, In: ts{table}, Want: ts{nil, tensor.Of(c.want, 8, 1)}},
			{Op: "LookupTableFindV2", In: ts{table, c.empty, missing}, Code: invalid},
		}...)
	}
}

// texts is a file system of files that can only be opened.
type texts struct {
	vfs.FS
	files map[string]string
}

type textFile struct{ *strings.Reader }

func (textFile) Close() error { return nil }

func (t texts) Open(name string) (vfs.File, error) {
	if text, found := t.files[name]; found {
		return textFile{strings.NewReader(text)}, nil
	}
	return nil, fs.ErrNotExist
}

func TestTextFile(t *testing.T) {
	for _, c := range []struct {
		text  string
		attrs attrs
		want  *tensor.Tensor
		code  status.Code
	}{
		{"a\r\nb", attrs{"key_index": -2, "value_index": -1, "offset": 5}, ids(5, 6), status.OK},
		{"a\nb\n", attrs{"key_index": -2, "value_index": -1, "vocab_size": 1}, ids(0, -1), status.OK},
		{"7,a\n9,b\n", attrs{"key_index": 1, "value_index": 0, "delimiter": ","}, ids(7, 9), status.OK},
		{"a\nb\n", attrs{"key_index": -2, "value_index": -1, "vocab_size": 3}, nil, invalid},
		{"a\n\nb\n", attrs{"key_index": -2, "value_index": -1}, nil, invalid},
		{"a\tx\n", attrs{"key_index": 0, "value_index": 1}, nil, invalid},
		{"a\n", attrs{"key_index": 0, "value_index": 1}, nil, invalid},
		{"a\na\n", attrs{"key_index": -2, "value_index": -1}, nil, status.FailedPrecondition},
	} {
		h := optest.New(t, lookup.Register)
		h.Files = texts{files: map[string]string{"words": c.text}}
		table := h.Do("HashTableV2", vocabulary())[0]
		load := optest.Case{Op: "InitializeTableFromTextFileV2", Attrs: c.attrs, In: ts{table, tensor.Scalar("words")}, Code: c.code}
		h.Check(optest.Case{Op: load.Op, Attrs: c.attrs, In: ts{table, tensor.Scalar("other")}, Code: status.NotFound}, load, load)
		if c.want != nil {
			h.Check(optest.Case{Op: "LookupTableFindV2", In: ts{table, words("a", "b"), missing}, Want: ts{c.want}})
		}
	}
}

func BenchmarkStringLookup(b *testing.B) {
	keys, values := make([]string, 30000), make([]int64, 30000)
	for i := range keys {
		keys[i], values[i] = "word"+strconv.Itoa(i), int64(i)
	}
	for _, count := range []int{1000, 10000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			h := optest.New(b, lookup.Register)
			table := h.Do("HashTableV2", vocabulary())[0]
			h.Do("LookupTableImportV2", nil, table, words(keys...), ids(values...))
			h.Bench(b, "LookupTableFindV2", nil, table, words(keys[:count]...), missing)
		})
	}
}
