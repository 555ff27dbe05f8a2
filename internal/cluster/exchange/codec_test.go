package exchange_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/ops/list"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	listType     = "tensorflow::TensorList"
	optionalType = "tensorflow::data::Optional"
	// These describe lists of any shape with no unset item.
	ofFloats, ofVariants = "\x00\x01\x01\x18\x01", "\x00\x15\x01\x18\x01"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func frugal() *exchange.Codec { return &exchange.Codec{Limits: limits.Set{limits.Memory: 1 << 20}} }

func variant(typeName, metadata string, items ...*pb.TensorProto) *pb.TensorProto {
	return &pb.TensorProto{Dtype: pb.DataType_DT_VARIANT, VariantVal: []*pb.VariantTensorDataProto{
		{TypeName: typeName, Metadata: []byte(metadata), Tensors: items},
	}}
}

// inContent returns a vector in TensorFlow's form: every length, and then every element.
func inContent(dtype pb.DataType, elements ...proto.Message) *pb.TensorProto {
	var lengths, bodies []byte
	for _, element := range elements {
		body := must(proto.Marshal(element))
		lengths, bodies = binary.AppendUvarint(lengths, uint64(len(body))), append(bodies, body...)
	}
	return &pb.TensorProto{Dtype: dtype, TensorShape: tensor.Ranked(len(elements)).Proto(), TensorContent: append(lengths, bodies...)}
}

func twoHandles() *pb.TensorProto {
	return inContent(pb.DataType_DT_RESOURCE, &pb.ResourceHandleProto{Name: "a"}, &pb.ResourceHandleProto{Name: "bc"})
}

func padded(count int) *pb.TensorProto {
	return &pb.TensorProto{Dtype: pb.DataType_DT_FLOAT, TensorShape: tensor.Ranked(count).Proto(), FloatVal: []float32{1}}
}

// A master gives one feed to several parts at once.
func TestDecodingLeavesTheMessageAlone(t *testing.T) {
	encoded := twoHandles()
	handles := must(frugal().Encode(must(frugal().Decode(encoded)))).ResourceHandleVal
	if len(handles) != 2 || handles[1].Name != "bc" || !proto.Equal(encoded, twoHandles()) {
		t.Errorf("got %v, and the message became %v", handles, encoded)
	}
}

func TestDamagedTensorsAreRefused(t *testing.T) {
	deep, cut := variant(listType, ofVariants), twoHandles()
	for range 100 {
		deep = variant(listType, ofVariants, deep)
	}
	cut.TensorContent = cut.TensorContent[:len(cut.TensorContent)-1]
	for name, encoded := range map[string]*pb.TensorProto{
		"no element":           {Dtype: pb.DataType_DT_VARIANT},
		"endless unset items":  variant(listType, "\xff\xff\xff\xff\x0f\x01"),
		"an item of bad type":  variant(listType, ofFloats, &pb.TensorProto{Dtype: pb.DataType_DT_INT32}),
		"lists without an end": deep,
		"a cut handle":         cut,
		"too many dimensions":  {Dtype: pb.DataType_DT_VARIANT, TensorShape: tensor.Ranked(make([]int, 300)...).Proto()},
	} {
		if _, err := frugal().Decode(encoded); !errors.Is(err, status.InvalidArgument) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestSmallMessagesCannotAskForMuch(t *testing.T) {
	empty := slices.Repeat([]proto.Message{new(pb.VariantTensorDataProto)}, 10_000)
	for name, encoded := range map[string]*pb.TensorProto{
		"padding":           padded(1 << 20),
		"padding in a list": variant(listType, ofFloats, slices.Repeat([]*pb.TensorProto{padded(1 << 16)}, 16)...),
		"repeated text":     {Dtype: pb.DataType_DT_STRING, TensorShape: tensor.Ranked(2000).Proto(), StringVal: [][]byte{make([]byte, 2000)}},
		"empty elements":    inContent(pb.DataType_DT_VARIANT, empty...),
	} {
		if _, err := frugal().Decode(encoded); !errors.Is(err, status.ResourceExhausted) || !strings.Contains(err.Error(), "memory limit") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

// A loop can make either of these in a few trips.
func TestEndlessVariantsAreNotEncoded(t *testing.T) {
	wrap := func(times, copies int) *tensor.Tensor {
		value := tensor.Scalar(true)
		for range times {
			value = tensor.Scalar(must(list.Packer(optionalType)(nil, slices.Repeat([]*tensor.Tensor{value}, copies))))
		}
		return value
	}
	if _, err := frugal().Encode(wrap(1000, 1)); !errors.Is(err, status.InvalidArgument) {
		t.Errorf("a deep one gave %v", err)
	}
	if _, err := frugal().Encode(wrap(30, 4)); !errors.Is(err, status.ResourceExhausted) {
		t.Errorf("a wide one gave %v", err)
	}
}

// FuzzDecode checks that a tensor from a peer is refused or comes back the same from another trip.
func FuzzDecode(f *testing.F) {
	floats := variant(listType, "\x01\x00\x01\x05\x18\x01", padded(3))
	for _, seed := range []*pb.TensorProto{
		padded(2), twoHandles(), floats, variant(optionalType, "\x01", floats, must(tensor.Vector("a", "").Proto())), variant("other", "x", padded(1)),
		inContent(pb.DataType_DT_VARIANT, floats.VariantVal[0], variant(listType, ofVariants, floats).VariantVal[0]),
		{Dtype: pb.DataType_DT_STRING, TensorShape: tensor.Ranked(2).Proto(), TensorContent: []byte("\x01\x02abc")},
	} {
		f.Add(must(proto.Marshal(seed)))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		encoded := new(pb.TensorProto)
		if proto.Unmarshal(content, encoded) != nil {
			return
		}
		first, err := frugal().Decode(encoded)
		if err != nil {
			if code := status.CodeOf(err); code != status.InvalidArgument && code != status.ResourceExhausted && code != status.Unimplemented {
				t.Fatalf("%v has code %v", err, code)
			}
			return
		}
		var codec exchange.Codec
		want := must(codec.Encode(first))
		if got := must(codec.Encode(must(codec.Decode(proto.CloneOf(want))))); !proto.Equal(got, want) {
			t.Fatalf("%.500s came back as %.500s", fmt.Sprint(want), fmt.Sprint(got))
		}
	})
}
