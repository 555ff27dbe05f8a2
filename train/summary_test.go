package train_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/record"
	"github.com/runnel-ml/runnel/internal/pb"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/train"
)

func writeEvents(t *testing.T, dir string) {
	w := must(train.NewSummaryWriter(dir))
	check(t, w.Scalar("loss", 1, 2.5))
	check(t, w.Scalar("loss", 2, 0.25))
	check(t, w.Histogram("weights", 2, must(tf.NewTensor([]float32{-1, 0, 0, 3}))))
	check(t, w.Images("inputs", 2, must(tf.NewTensor([][][][]uint8{{{{1}, {2}}}, {{{7}, {9}}}}))))
	check(t, w.Text("notes", 2, "*naïve*"))
	for what, err := range map[string]error{
		"a nil tensor":       w.Histogram("bad", 3, nil),
		"a NaN":              w.Histogram("bad", 3, must(tf.NewTensor(math.NaN()))),
		"a scalar as images": w.Images("bad", 3, must(tf.NewTensor(1.0))),
	} {
		if err == nil {
			t.Errorf("%s was recorded", what)
		}
	}
	check(t, w.Close())
	if w.Scalar("late", 3, 0) == nil {
		t.Error("a closed writer recorded")
	}
}

func TestSummaryWriter(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run")
	writeEvents(t, dir)
	expectEvents(t, dir)
}

func expectEvents(t *testing.T, dir string) {
	t.Helper()
	file := bytes.NewReader(must(os.ReadFile(must(filepath.Glob(dir + "/events.out.tfevents.*"))[0])))
	var tags []string
	for file.Len() > 0 {
		event := new(pb.Event)
		check(t, proto.Unmarshal(must(record.Read(file)), event))
		for _, value := range event.GetSummary().GetValue() {
			tags = append(tags, value.Tag)
		}
	}
	if want := []string{"loss", "loss", "weights", "inputs/image/0", "inputs/image/1", "notes"}; !slices.Equal(tags, want) {
		t.Errorf("the file has %q, want %q", tags, want)
	}
}
