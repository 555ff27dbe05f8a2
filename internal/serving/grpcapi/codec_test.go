package grpcapi

import (
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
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
		defer in.release()
		for frame := range slices.Chunk(content, int(frameSize)+1) {
			in.frames = append(in.frames, mem.SliceBuffer(frame))
		}
		err, libraryErr := in.decodePredict(got, 1<<30), proto.Unmarshal(content, want)
		if err != nil && libraryErr == nil && !slices.ContainsFunc(content, func(b byte) bool { return b&7 == 3 }) { // groups are refused
			t.Fatal(err)
		}
		if err == nil && (libraryErr != nil || prototext.Format(got) != prototext.Format(want)) {
			t.Fatalf("got %v, want %v, %v", got, want, libraryErr)
		}
	})
}
