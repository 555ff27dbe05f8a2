package files

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/record"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// writerOps are the ops that write event files for TensorBoard. Those that take a step have it as input 1.
func writerOps() []kernel.Op {
	return []kernel.Op{
		{Name: "SummaryWriter", Shape: scalars(), Run: writerHandle},
		writerOp("CreateSummaryFileWriter", scalars(1, 2, 3, 4), func(c *kernel.Context, w *eventWriter) error {
			return w.open(c.Files, text(c, 1), text(c, 4))
		}),
		writerOp("FlushSummaryWriter", scalars(), func(_ *kernel.Context, w *eventWriter) error { return w.use(vfs.Writer.Sync) }),
		writerOp("CloseSummaryWriter", scalars(), func(_ *kernel.Context, w *eventWriter) error { return w.Close() }),
		writerOp("ImportEvent", scalars(1), func(c *kernel.Context, w *eventWriter) error {
			event := new(pb.Event)
			if err := proto.Unmarshal([]byte(text(c, 1)), event); err != nil {
				return status.Invalidf("the input is not an encoded Event: %w", err)
			}
			return w.write(event)
		}),
		writerOp("WriteGraphSummary", scalars(1, 2), func(c *kernel.Context, w *eventWriter) error {
			event := stepEvent(c)
			event.What = &pb.Event_GraphDef{GraphDef: []byte(text(c, 2))}
			return w.write(event)
		}),
		writeSummaryOp("WriteSummary", scalars(1, 3, 4), func(c *kernel.Context) (values, error) {
			return tensorValue(text(c, 3), c.In(2), text(c, 4))
		}),
		writeSummaryOp("WriteRawProtoSummary", scalars(1), func(c *kernel.Context) (values, error) { return decodeSummaries(c.In(2)) }),
		writeSummaryOp("WriteScalarSummary", scalars(1, 2, 3), func(c *kernel.Context) (values, error) {
			return scalarValues(kernel.In[string](c, 2), c.In(3))
		}),
		writeSummaryOp("WriteHistogramSummary", scalars(1, 2), func(c *kernel.Context) (values, error) {
			return histogramValue(text(c, 2), c.In(3))
		}),
		writeSummaryOp("WriteImageSummary", scalars(1, 2), func(c *kernel.Context) (values, error) {
			return imageValues(c.Ctx, text(c, 2), c.In(3), c.Attr.Int("max_images"), c.In(4))
		}),
		writeSummaryOp("WriteAudioSummary", scalars(1, 2, 4), func(c *kernel.Context) (values, error) {
			return audioValues(c.Ctx, text(c, 2), c.In(3), c.Attr.Int("max_outputs"), kernel.In[float32](c, 4)[0])
		}),
	}
}

func writerHandle(c *kernel.Context) error {
	w, err := kernel.Obtain(c.Resources, kernel.SharedKey(c.Node, "summary writer"), func() (*eventWriter, error) { return new(eventWriter), nil })
	if err == nil {
		c.Set(0, tensor.Handle(w))
	}
	return err
}

func writerOp(name string, rule kernel.Rule, run func(*kernel.Context, *eventWriter) error) kernel.Op {
	return kernel.Op{Name: name, Shape: rule, Run: func(c *kernel.Context) error {
		w, err := kernel.Object[*eventWriter](c, 0)
		if err != nil {
			return err
		}
		return run(c, w)
	}}
}

func writeSummaryOp(name string, rule kernel.Rule, summarize summarizer) kernel.Op {
	return writerOp(name, rule, func(c *kernel.Context, w *eventWriter) error {
		content, err := summarize(c)
		if err != nil {
			return err
		}
		event := stepEvent(c)
		event.What = &pb.Event_Summary{Summary: &pb.Summary{Value: content}}
		return w.write(event)
	})
}

func stepEvent(c *kernel.Context) *pb.Event {
	return &pb.Event{WallTime: wallTime(), Step: kernel.In[int64](c, 1)[0]}
}

func wallTime() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

// eventWriter is the resource behind a summary writer's handle. It queues
// nothing, so that a process that ends without closing it loses no event.
type eventWriter struct {
	mu   sync.Mutex
	file vfs.Writer
}

var eventFileCount atomic.Int64

func (w *eventWriter) TypeName() string { return "summary writer" }

func (w *eventWriter) open(files vfs.FS, dir, suffix string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil {
		return nil
	}
	if err := files.MkdirAll(dir); err != nil {
		return err
	}
	host, _ := os.Hostname() // it only keeps the names of several machines' files apart
	name := fmt.Sprintf("events.out.tfevents.%010d.%s.%d.%d%s", time.Now().Unix(), host, os.Getpid(), eventFileCount.Add(1)-1, suffix)
	file, err := files.Create(vfs.Join(dir, name))
	if err != nil {
		return err
	}
	w.file = file
	return writeEvent(file, &pb.Event{WallTime: wallTime(), What: &pb.Event_FileVersion{FileVersion: "brain.Event:2"}})
}

func (w *eventWriter) use(act func(vfs.Writer) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == nil {
		return status.Errorf(status.NotFound, "the summary writer is closed, or was never created")
	}
	return act(w.file)
}

func (w *eventWriter) write(event *pb.Event) error {
	return w.use(func(file vfs.Writer) error { return writeEvent(file, event) })
}

func writeEvent(file vfs.Writer, event *pb.Event) error {
	if err := limits.Reserve(3 * proto.Size(event)); err != nil { // its own texts, encoded, and as a record
		return err
	}
	encoded, err := proto.Marshal(event)
	if err != nil {
		return status.Invalidf("encoding the event: %w", err)
	}
	_, err = file.Write(record.Append(nil, encoded))
	return err
}

func (w *eventWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return errors.Join(file.Sync(), file.Close())
}
