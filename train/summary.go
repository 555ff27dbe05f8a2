package train

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

// SummaryWriter writes an event file for TensorBoard. It buffers nothing, and is safe for concurrent use.
type SummaryWriter struct{ file *files.EventFile }

// NewSummaryWriter starts a new event file in dir, which it makes if need be.
func NewSummaryWriter(dir string) (*SummaryWriter, error) {
	file, err := files.CreateEventFile(vfs.System{}, dir)
	if err != nil {
		return nil, binding.Error(err)
	}
	return &SummaryWriter{file}, nil
}

// Scalar records a number, to the precision of a float32.
func (w *SummaryWriter) Scalar(tag string, step int64, value float64) error {
	return binding.Error(w.file.Scalar(tag, step, value))
}

// Histogram records how some finite numbers are distributed.
func (w *SummaryWriter) Histogram(tag string, step int64, values *tf.Tensor) error {
	return record(w.file.Histogram, tag, step, values)
}

// Images records a batch of shape [images, height, width, channels], with 1, 3 or 4 channels.
// An image that is not of bytes is stretched to fill their range.
func (w *SummaryWriter) Images(tag string, step int64, batch *tf.Tensor) error {
	return record(w.file.Images, tag, step, batch)
}

// Text records some Markdown.
func (w *SummaryWriter) Text(tag string, step int64, text string) error {
	return binding.Error(w.file.Text(tag, step, text))
}

// Close puts the file on stable storage and closes it.
func (w *SummaryWriter) Close() error { return binding.Error(w.file.Close()) }

func record(write func(string, int64, *tensor.Tensor) error, tag string, step int64, t *tf.Tensor) error {
	value, err := (*binding.Tensor)(t).Open()
	if err == nil {
		err = write(tag, step, value)
	}
	return binding.Error(err)
}
