package fuzz

import (
	"errors"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

type (
	attrs = optest.Attrs
	// call runs an op, and returns its first output if it has one.
	call func(op string, attrs attrs, inputs ...*tensor.Tensor) *tensor.Tensor
)

var (
	i32, i64, f32, str = tensor.Scalar[int32], tensor.Scalar[int64], tensor.Scalar[float32], tensor.Scalar[string]
	ints, longs, texts = tensor.Vector[int32], tensor.Vector[int64], tensor.Vector[string]
	floats             = tensor.Vector[float32]
	float              = []tensor.DType{tensor.Float32}
	pair               = []tensor.Partial{tensor.Ranked(2)}
)

func matrix() *tensor.Tensor { return tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 3, 2) }

// scripts make valid calls of the ops that chance seldom gets right, as they need a state or many inputs that agree.
var scripts = map[string]func(do call){
	"dataset": func(do call) {
		element := attrs{"output_types": float, "output_shapes": pair, "shared_name": "", "container": ""}
		iterator := do("IteratorV2", element)
		do("MakeIterator", nil, do("TensorSliceDataset", element, matrix()), iterator)
		do("IteratorGetNext", element, iterator)
	},
	"files": func(do call) {
		do("SaveV2", nil, str("a"), texts("w"), texts("6 2 0,3:-"), matrix())
		do("SaveV2", nil, str("b"), texts("w"), texts("6 2 3,3:-"), matrix())
		do("MergeV2Checkpoints", nil, texts("a", "b"), str("c"))
		do("RestoreV2", attrs{"dtypes": float}, str("c"), texts("w"), texts("6 2 2,2:1,1"))
		do("Restore", attrs{"dt": tensor.Float32}, str("c"), str("w"))
		do("RestoreSlice", attrs{"dt": tensor.Float32}, str("c"), str("w"), str("6 2 1,4:-"))
		picture := tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 1, 1, 3)
		do("ImageSummary", nil, str("tag"), picture)
		writer := do("SummaryWriter", nil)
		do("CreateSummaryFileWriter", nil, writer, str("logs"), i32(1), i32(1), str(""))
		do("WriteAudioSummary", nil, writer, i64(0), str("tag"), matrix(), f32(8000))
		do("WriteImageSummary", nil, writer, i64(0), str("tag"), picture, tensor.Vector[uint8](1, 2, 3))
	},
	"list": func(do call) {
		listScript(do)
		arrayScript(do, "V2")
		arrayScript(do, "V3")
		entry := attrs{"key_dtype": tensor.Int32, "value_dtype": tensor.Float32}
		table := do("TensorMapInsert", nil, do("EmptyTensorMap", nil), i32(1), floats(1, 2))
		do("TensorMapLookup", entry, table, i32(1))
		do("TensorMapStackKeys", entry, table)
		do("TensorMapErase", entry, table, i32(1))
		do("OptionalGetValue", attrs{"output_types": float, "output_shapes": pair}, do("OptionalFromValue", nil, floats(1, 2)))
		item := attrs{"elem_type": tensor.Float32}
		use := func(version string, stack *tensor.Tensor) {
			do("StackPush"+version, nil, stack, floats(1, 2))
			do("StackPop"+version, item, stack)
		}
		use("", do("Stack", item))
		use("V2", do("StackV2", item, i32(-1)))
	},
	"lookup": func(do call) {
		entry := attrs{"key_dtype": tensor.String, "value_dtype": tensor.Int64}
		for _, version := range []string{"", "V2"} {
			do("InitializeTable"+version, nil, do("AnonymousHashTable", entry), texts("a", "b"), longs(1, 2))
			do("InitializeTableFromTextFile"+version, attrs{"key_index": 0, "value_index": 1}, do("AnonymousHashTable", entry), str("file"))
			table := do("AnonymousMutableHashTable", entry)
			do("LookupTableImport"+version, nil, table, texts("a", "b"), longs(1, 2))
			do("LookupTableInsert"+version, nil, table, texts("a", "c"), longs(1, 2))
			do("LookupTableFind"+version, nil, table, texts("a", "d"), i64(-1))
		}
	},
	"nn": func(do call) {
		logits := tensor.Of(make([]float32, 24), 4, 2, 3)
		do("CTCLossV2", nil, logits, tensor.Of([]int64{0, 0, 0, 1, 1, 0}, 3, 2), ints(1, 2, 1), ints(4, 3))
	},
	"parsing": func(do call) {
		const sequence = "\n\x0c\n\n\n\x01a\x12\x05\x1a\x03\n\x01\x07\x12\x0e\n\x0c\n\x01b\x12\x07\n\x05\x1a\x03\n\x01\x07" // a: 7; b: [7]
		long, scalar := []tensor.DType{tensor.Int64}, []tensor.Partial{tensor.Ranked()}
		features := attrs{
			"Ncontext_dense": 1, "Tcontext_dense": long, "context_dense_shapes": scalar, "Ncontext_sparse": 0, "Nfeature_list_sparse": 0,
			"Nfeature_list_dense": 1, "feature_list_dense_types": long, "feature_list_dense_shapes": scalar,
			"context_dense_keys": []string{"a"}, "feature_list_dense_keys": []string{"b"},
			"context_sparse_keys": []string{}, "feature_list_sparse_keys": []string{}, "feature_list_dense_missing_assumed_empty": []string{},
		}
		do("ParseSequenceExample", features, texts(sequence, sequence), texts(), i64(0))
		do("ParseSingleSequenceExample", features, str(sequence), texts(), str("a"), str("b"), i64(0), str(""))
	},
	"queue": func(do call) {
		element := attrs{"component_types": float, "shapes": pair}
		for _, version := range []string{"", "V2"} {
			queue := do("FIFOQueue"+version, element)
			do("QueueEnqueueMany"+version, nil, queue, matrix())
			do("QueueEnqueue"+version, nil, queue, floats(1, 2))
			do("QueueDequeue"+version, element, queue)
			do("QueueDequeueMany"+version, element, queue, i32(1))
			do("QueueDequeueUpTo"+version, element, queue, i32(1))
		}
	},
}

func listScript(do call) {
	item, shape := attrs{"element_dtype": tensor.Float32}, ints(2)
	list := do("TensorListFromTensor", nil, matrix(), shape)
	list = do("TensorListPushBack", nil, list, floats(1, 2))
	list = do("TensorListScatterIntoExistingList", nil, list, matrix(), ints(1, 4, 6))
	list = do("TensorListConcatLists", item, list, list)
	list = do("TensorListPopBack", item, list, shape)
	do("TensorListGetItem", item, list, i32(5), shape)
	do("TensorListGather", item, list, ints(0, 5, 3), shape)
	do("TensorListStack", item, list, shape)
	do("TensorListConcat", item, do("TensorListSplit", nil, matrix(), ints(-1, 2), longs(1, 2)))
}

func arrayScript(do call, version string) {
	item, flow := attrs{"dtype": tensor.Float32, "clear_after_read": false}, f32(0)
	array := do("TensorArray"+version, item, i32(4))
	do("TensorArrayScatter"+version, nil, array, ints(0, 1, 3), matrix(), flow)
	do("TensorArrayWrite"+version, nil, array, i32(2), floats(1, 2), flow)
	do("TensorArrayRead"+version, item, array, i32(2), flow)
	do("TensorArrayGather"+version, item, array, ints(3, 0), flow)
	do("TensorArrayGrad"+version, attrs{"source": "gradients"}, array, flow)
	do("TensorArraySize"+version, nil, array, flow)
	do("TensorArrayClose"+version, nil, array)
	array = do("TensorArray"+version, item, i32(2))
	do("TensorArraySplit"+version, nil, array, matrix(), longs(1, 2), flow)
	do("TensorArrayConcat"+version, item, array, flow)
}

// scripted makes the trial for a call. Attributes that the op does not have are left out.
func scripted(t *testing.T, op string, values attrs, inputs []*tensor.Tensor) trial {
	def, own := opdef.Lookup(op), attrs{}
	for _, attr := range def.Attr {
		if value, given := values[attr.Name]; given {
			own[attr.Name] = value
		}
	}
	n, err := optest.NewNode(op, own, inputs)
	if err != nil {
		t.Fatal(err)
	}
	made := trial{def: def, node: n, inputs: inputs, attrs: map[string]*pb.AttrValue{}}
	for _, attr := range def.Attr {
		made.attrs[attr.Name] = n.Attr.Value(attr.Name)
	}
	return made
}

// play runs a script with the search's op altered. The later calls meet whatever that leaves.
func (s *search) play(script func(call)) {
	if s.unscripted {
		return
	}
	stopped := false
	s.unscripted = true
	script(func(op string, values attrs, inputs ...*tensor.Tensor) *tensor.Tensor {
		s.unscripted = s.unscripted && op != s.def.Name
		if stopped {
			return nil
		}
		t := scripted(s.t, op, values, inputs)
		var outputs []*tensor.Tensor
		err := errUntried
		if op == s.def.Name {
			if altered, ok := s.vary(t); ok && slices.Equal(altered.node.OutTypes, t.node.OutTypes) {
				outputs, err = s.try(altered)
			}
		}
		if err != nil {
			outputs, err = s.try(t)
		}
		if stopped = err != nil; !stopped && op == s.def.Name {
			s.passed = keep(s.Source, s.passed, t, 48)
		}
		return append(outputs, nil)[0]
	})
}

var errUntried = errors.New("not tried")

func TestScriptsAreValid(t *testing.T) {
	for _, family := range ops.Families() {
		if script := scripts[family.Name]; script != nil {
			w := newWorld(t, family, "", 0)
			script(func(op string, values attrs, inputs ...*tensor.Tensor) *tensor.Tensor {
				call := scripted(t, op, values, inputs)
				outputs, err := w.harness.TryNode(t.Context(), call.node, inputs)
				if err != nil {
					t.Fatal(err)
				}
				return append(outputs, nil)[0]
			})
		}
	}
}
