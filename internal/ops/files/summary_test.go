package files_test

import (
	"bytes"
	"errors"
	"image/color"
	"image/png"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/record"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

var (
	step   = tensor.Scalar[int64](7)
	sample = tensor.Vector[float32](-1.5, 0, 0.25, 0.25, 1, 0.5)
	rate   = tensor.Scalar[float32](8000)
)

func newWriter(h *optest.Harness, dir string) *tensor.Tensor {
	writer, ten := h.Do("SummaryWriter", attrs{"shared_name": dir})[0], tensor.Scalar[int32](10)
	h.Do("CreateSummaryFileWriter", nil, writer, text(dir), ten, ten, text(".v2"))
	return writer
}

func writeEveryKind(h *optest.Harness, dir string) {
	writer := newWriter(h, dir)
	h.Do("WriteScalarSummary", nil, writer, step, text("loss"), tensor.Scalar(0.25))
	h.Do("WriteHistogramSummary", nil, writer, step, text("spread"), sample)
	h.Do("WriteImageSummary", nil, writer, step, text("picture"), sample.Reshape(1, 1, 2, 3), tensor.Vector[uint8](255, 0, 0))
	h.Do("WriteAudioSummary", nil, writer, step, text("sound"), sample.Reshape(1, 3, 2), rate)
	h.Do("WriteSummary", nil, writer, step, sample, text("raw"), text("\x12\x01x"))
	h.Do("FlushSummaryWriter", nil, writer)
}

func readEvents(t *testing.T, dir string) (events []*pb.Event) {
	t.Helper()
	names, _ := filepath.Glob(dir + "/events.out.tfevents.*.v2")
	if len(names) != 1 {
		t.Fatalf("the event files are %q", names)
	}
	content, err := os.ReadFile(names[0])
	must(t, err)
	for file := bytes.NewReader(content); ; {
		encoded, err := record.Read(file)
		if errors.Is(err, io.EOF) {
			return events
		}
		events = append(events, new(pb.Event))
		must(t, errors.Join(err, proto.Unmarshal(encoded, events[len(events)-1])))
	}
}

func decode(t *testing.T, outputs ts) []*pb.Summary_Value {
	t.Helper()
	summary := new(pb.Summary)
	must(t, proto.Unmarshal([]byte(tensor.Data[string](outputs[0])[0]), summary))
	return summary.Value
}

func TestWriterRecordsWhatTheSummaryOpsEncode(t *testing.T) {
	h, dir := newHarness(t)
	writeEveryKind(h, dir)
	want := decode(t, h.Do("MergeSummary", nil, slices.Concat(
		h.Do("ScalarSummary", nil, texts("loss"), tensor.Vector(0.25)),
		h.Do("HistogramSummary", nil, text("spread"), sample),
		h.Do("ImageSummary", nil, text("picture"), sample.Reshape(1, 1, 2, 3)),
		h.Do("AudioSummaryV2", nil, text("sound"), sample.Reshape(1, 3, 2), rate),
		h.Do("TensorSummaryV2", nil, text("raw"), sample, text("\x12\x01x")),
	)...))
	events := readEvents(t, dir)
	if len(events) != 6 || events[0].GetFileVersion() != "brain.Event:2" {
		t.Fatalf("the events are %v", events)
	}
	for i, tag := range []string{"loss", "spread", "picture/image/0", "sound/audio/0", "raw"} {
		if got := events[i+1]; got.Step != 7 || want[i].Tag != tag || !proto.Equal(got.GetSummary().Value[0], want[i]) {
			t.Errorf("%s: got %v, want %v", tag, got, want[i])
		}
	}
}

func TestWriterPassesOnEncodedMessages(t *testing.T) {
	h, dir := newHarness(t)
	writer := newWriter(h, dir)
	h.Do("WriteRawProtoSummary", nil, writer, step, h.Do("TensorSummary", nil, sample)[0])
	h.Do("WriteGraphSummary", nil, writer, step, text("graph"))
	h.Do("ImportEvent", nil, writer, text("\x10\x09"))
	h.Do("CloseSummaryWriter", nil, writer)
	h.Check(optest.Case{Op: "FlushSummaryWriter", In: ts{writer}, Code: status.NotFound})
	events := readEvents(t, dir)
	if events[1].GetSummary().Value[0].NodeName != "TensorSummary" || string(events[2].GetGraphDef()) != "graph" || events[3].Step != 9 {
		t.Errorf("the events are %v", events)
	}
}

func TestSummaryContents(t *testing.T) {
	h, _ := newHarness(t)
	tag, nan := text("x"), float32(math.NaN())

	histogram := decode(t, h.Do("HistogramSummary", nil, tag, tensor.Vector[int32](3, -2, 3)))[0].GetHisto()
	if !slices.Equal(histogram.Bucket, []float64{0, 1, 0, 2, 0}) || histogram.Min != -2 || histogram.SumSquares != 22 ||
		histogram.BucketLimit[2] > 3 || histogram.BucketLimit[3] <= 3 {
		t.Errorf("the histogram is %v", histogram)
	}

	shown := decode(t, h.Do("ImageSummary", attrs{"max_images": 1}, tag, tensor.Of([]float32{0, 1, 2, nan, 0, 9}, 1, 1, 2, 3)))[0]
	picture, err := png.Decode(bytes.NewReader(shown.GetImage().EncodedImageString))
	must(t, err)
	if shown.Tag != "x/image" || picture.At(0, 0) != (color.RGBA{0, 127, 255, 255}) || picture.At(1, 0) != (color.RGBA{255, 0, 0, 255}) {
		t.Errorf("%s has pixels %v and %v", shown.Tag, picture.At(0, 0), picture.At(1, 0))
	}

	sound := decode(t, h.Do("AudioSummary", attrs{"sample_rate": 8000.0}, tag, tensor.Of([]float32{-2, 0.5}, 1, 2)))[0].GetAudio()
	if wav := sound.EncodedAudioString; sound.LengthFrames != 2 || string(wav[44:]) != "\x00\x80\x00\x40" {
		t.Errorf("the sound is %v", sound)
	}

	scalar := h.Do("ScalarSummary", nil, tag, rate)[0]
	h.Check([]optest.Case{
		{Op: "ScalarSummary", In: ts{texts("a", "b"), rate}, Code: invalid},
		{Op: "HistogramSummary", In: ts{tag, tensor.Vector(nan)}, Code: invalid},
		{Op: "ImageSummary", In: ts{tag, sample.Reshape(1, 1, 3, 2)}, Code: invalid},
		{Op: "AudioSummaryV2", In: ts{tag, sample.Reshape(1, 6), tensor.Scalar(nan)}, Code: invalid},
		{Op: "MergeSummary", In: ts{scalar, scalar}, Code: invalid},
		{Op: "MergeSummary", In: ts{text("\xff")}, Code: invalid},
	}...)
}
