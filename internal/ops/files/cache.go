package files

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"weak"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// checkpoints is the resource that owns a session's open checkpoints. It keeps
// the latest at hand, since old graphs restore each variable with an op of its own.
type checkpoints struct {
	mu     sync.Mutex
	latest cached
	// opened is weak, so that a loop of restores does not hold every checkpoint that it has passed.
	opened []weak.Pointer[bundle.Reader]
}

type cached struct {
	prefix string
	reader *bundle.Reader
	index  fs.FileInfo // to notice that the checkpoint was replaced; nil if it was supplied
}

func checkpointsOf(resources *kernel.Resources) *checkpoints {
	// Nothing else has this kind, so it cannot fail.
	c, _ := kernel.Obtain(resources, kernel.Key{Kind: "checkpoints"}, func() (*checkpoints, error) { return new(checkpoints), nil })
	return c
}

// Supply makes restore ops find reader under prefix, whatever their file system
// holds or allows, until withdraw is called. The resources will close the reader.
func Supply(resources *kernel.Resources, prefix string, reader *bundle.Reader) (withdraw func()) {
	c := checkpointsOf(resources)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remember(cached{prefix: prefix, reader: reader})
	return c.forget
}

func (c *checkpoints) TypeName() string { return "set of checkpoints" }

func (c *checkpoints) remember(entry cached) {
	c.latest = entry
	c.opened = slices.DeleteFunc(c.opened, func(p weak.Pointer[bundle.Reader]) bool { return p.Value() == nil })
	c.opened = append(c.opened, weak.Make(entry.reader))
}

func (c *checkpoints) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = cached{}
}

func (c *checkpoints) open(files vfs.FS, prefix string) (*bundle.Reader, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.latest.reader != nil && c.latest.prefix == prefix
	if known && c.latest.index == nil {
		return c.latest.reader, nil
	}
	index, err := files.Stat(bundle.IndexName(prefix))
	if err != nil {
		index, err = files.Stat(prefix) // a V1 checkpoint of one file
	}
	stamped := err == nil
	if known && stamped && os.SameFile(index, c.latest.index) && index.ModTime().Equal(c.latest.index.ModTime()) {
		return c.latest.reader, nil
	}
	reader, err := bundle.Open(files, prefix)
	if err == nil && stamped { // the others are V1 shards, which hold no file open
		c.remember(cached{prefix, reader, index})
	}
	return reader, err
}

func (c *checkpoints) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, pointer := range c.opened {
		if reader := pointer.Value(); reader != nil {
			errs = append(errs, reader.Close())
		}
	}
	c.latest, c.opened = cached{}, nil
	return errors.Join(errs...)
}
