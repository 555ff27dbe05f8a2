package files

import (
	"context"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// EventFile writes what the summary ops do, for callers that are not ops. It is safe for concurrent use.
type EventFile struct{ writer eventWriter }

// CreateEventFile starts a new event file in a folder, which it makes if need be.
func CreateEventFile(files vfs.FS, dir string) (*EventFile, error) {
	f := new(EventFile)
	if err := f.writer.open(files, dir, ".v2"); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// Close puts the file on stable storage and closes it.
func (f *EventFile) Close() error { return f.writer.Close() }

func (f *EventFile) write(step int64, content values, err error) error {
	if err != nil {
		return err
	}
	return f.writer.write(&pb.Event{WallTime: wallTime(), Step: step, What: &pb.Event_Summary{Summary: &pb.Summary{Value: content}}})
}

// Scalar records a number.
func (f *EventFile) Scalar(tag string, step int64, value float64) error {
	content, err := scalarValues([]string{tag}, tensor.Scalar(value))
	return f.write(step, content, err)
}

// Histogram records how a tensor's elements are distributed.
func (f *EventFile) Histogram(tag string, step int64, elements *tensor.Tensor) error {
	content, err := histogramValue(tag, elements)
	return f.write(step, content, err)
}

// Images records every image of a batch. A pixel that is not finite shows as red, or as white in a grey image.
func (f *EventFile) Images(tag string, step int64, batch *tensor.Tensor) error {
	count := 0
	if batch.Rank() > 0 {
		count = batch.Dim(0)
	}
	content, err := imageValues(context.Background(), tag, batch, count, tensor.Vector[uint8](255, 0, 0, 255))
	return f.write(step, content, err)
}

// Text records some Markdown.
func (f *EventFile) Text(tag string, step int64, text string) error {
	firstField := func(content string) string {
		return string(protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), content))
	}
	metadata := firstField(firstField("text")) // plugin_data { plugin_name: "text" }
	content, err := tensorValue(tag, tensor.Scalar(text), metadata)
	return f.write(step, content, err)
}
