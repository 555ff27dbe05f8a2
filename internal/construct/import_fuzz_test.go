package construct

import (
	"errors"
	"os"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// FuzzImport damages a GraphDef's bytes, and then, unless the seed is zero, its nodes.
func FuzzImport(f *testing.F) {
	read := func(name string, unmarshal func([]byte, proto.Message) error, into proto.Message) {
		content, err := os.ReadFile(name)
		if err == nil {
			err = unmarshal(content, into)
		}
		if err != nil {
			f.Fatal(err)
		}
	}
	frozen, saved := new(pb.GraphDef), new(pb.SavedModel)
	read("../model/testdata/frozen.pbtxt", prototext.UnmarshalOptions{DiscardUnknown: true}.Unmarshal, frozen)
	read("../../testdata/grader/saved_model.pb", proto.Unmarshal, saved)
	for _, def := range []*pb.GraphDef{frozen, saved.MetaGraphs[0].GraphDef} {
		content, err := proto.Marshal(def)
		if err != nil {
			f.Fatal(err)
		}
		for seed := range uint64(40 * *mutate.Effort) {
			f.Add(content, seed)
		}
	}
	f.Fuzz(func(t *testing.T, content []byte, seed uint64) {
		def, source, g := new(pb.GraphDef), mutate.New(seed, *mutate.Seed), NewGraph()
		if proto.Unmarshal(content, def) != nil {
			return
		}
		for range min(seed, 1+seed%4) {
			source.Graph(def)
		}
		_, err := g.Import(def, ImportOptions{Lazy: source.OneIn(4)})
		switch {
		case errors.Is(err, status.ErrPanic):
			t.Fatal(err)
		case err != nil && len(g.Nodes()) > 0:
			t.Fatalf("%d nodes were left by an import that failed: %v", len(g.Nodes()), err)
		case err != nil:
			return
		}
		if _, err := g.Import(g.Def(), ImportOptions{Prefix: "again", UniquifyPrefix: true}); errors.Is(err, status.ErrPanic) {
			t.Fatal(err)
		}
	})
}
