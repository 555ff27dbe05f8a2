package grpcapi

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/quota"
)

// FuzzDecodePredict compares the quick path with the protobuf library, however the bytes are cut into frames.
func FuzzDecodePredict(f *testing.F) {
	var joined []byte
	for _, text := range []string{
		`model_spec { name: "m" } inputs { key: "a" value { dtype: DT_UINT8 tensor_content: "abc" } } inputs { key: "b" value { float_val: 1 } }`,
		`inputs { key: "a" value { int_val: 1 } } inputs { value { tensor_content: "d" } } output_filter: "c"`,
	} {
		request := new(servingpb.PredictRequest)
		if err := prototext.Unmarshal([]byte(text), request); err != nil {
			f.Fatal(err)
		}
		joined, _ = proto.MarshalOptions{}.MarshalAppend(joined, request)
		f.Add(slices.Clone(joined), uint8(2))
	}
	f.Fuzz(func(t *testing.T, content []byte, frameSize uint8) {
		in, got, want := new(incoming), new(servingpb.PredictRequest), new(servingpb.PredictRequest)
		in.account.Budget = &quota.Budget{Each: 1 << 30}
		defer in.release()
		for frame := range slices.Chunk(content, int(frameSize)+1) {
			in.frames.BufferSlice = append(in.frames.BufferSlice, mem.SliceBuffer(frame))
		}
		err, libraryErr := in.decodePredict(got, int(frameSize)%16*4), proto.Unmarshal(content, want)
		if err != nil && libraryErr == nil && !strings.Contains(err.Error(), "nesting limit") &&
			!slices.ContainsFunc(content, func(b byte) bool { return b&7 == 3 }) { // groups are refused
			t.Fatal(err)
		}
		if err == nil && (libraryErr != nil || prototext.Format(got) != prototext.Format(want)) {
			t.Fatalf("got %v, want %v, %v", got, want, libraryErr)
		}
	})
}
