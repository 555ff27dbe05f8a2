package model_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"sync/atomic"
	"testing"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/status"
)

// brittleFS panics in one of its reads.
type brittleFS struct {
	fs.FS
	readsLeft atomic.Int64
}

type brittleFile struct {
	fs.File
	owner *brittleFS
}

func (b *brittleFS) Open(name string) (fs.File, error) {
	file, err := b.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return brittleFile{file, b}, nil
}

func (f brittleFile) ReadAt(p []byte, offset int64) (int, error) {
	if f.owner.readsLeft.Add(-1) == -1 {
		panic("the file system broke")
	}
	return f.File.(io.ReaderAt).ReadAt(p, offset)
}

func TestAFileSystemThatPanics(t *testing.T) {
	for reads := int64(0); ; reads++ {
		files := &brittleFS{FS: os.DirFS("../../testdata/digits")}
		files.readsLeft.Store(reads)
		m, err := model.LoadFS(t.Context(), files, ".", model.Options{Threads: 4})
		if err == nil {
			err = m.Close()
		}
		if files.readsLeft.Load() >= 0 {
			if err != nil || reads == 0 {
				t.Fatalf("got %v after %d reads", err, reads)
			}
			return
		}
		if !errors.Is(err, status.ErrPanic) {
			t.Errorf("read %d: got %v", reads, err)
		}
	}
}
