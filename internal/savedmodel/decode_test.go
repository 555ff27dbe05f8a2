package savedmodel

import (
	"bytes"
	"os"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
)

func FuzzUnmarshalBinary(f *testing.F) {
	content, err := os.ReadFile("../../testdata/grader/saved_model.pb")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(content)
	f.Add(content[:len(content)/2])
	f.Add(bytes.Repeat(content, 2*minShare/len(content))) // several graphs, and enough for several cores
	f.Add([]byte("\x12\x06\x12\x04\x0a\x02\x0a\x05"))     // a node that ends early
	f.Fuzz(func(t *testing.T, content []byte) {
		got, want := new(pb.SavedModel), new(pb.SavedModel)
		err, wantErr := decoder{}.binary(content, got), proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(content, want)
		if err == nil && (wantErr != nil || !proto.Equal(got, want)) {
			t.Errorf("the model differs from proto.Unmarshal's, whose error is %v", wantErr)
		}
		if err != nil && (proto.UnmarshalOptions{RecursionLimit: 100}).Unmarshal(content, new(pb.SavedModel)) == nil {
			t.Errorf("a sound model gave %v", err)
		}
	})
}
