package main

// #include "filesystem.h"
import "C"

import (
	"errors"
	"io"
	"io/fs"
	"sync"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/status"
)

func firstChar(data []byte) *C.char {
	if len(data) == 0 {
		return temporary("")
	}
	return (*C.char)(unsafe.Pointer(&data[0]))
}

// pluginReader is a plugin's open file. Its lock keeps cleanup from overtaking a read.
type pluginReader struct {
	ops  *C.TF_RandomAccessFileOps
	mu   sync.RWMutex
	file *C.TF_RandomAccessFile // nil once closed
}

func (p *pluginFileSystem) Open(uri string) (io.ReaderAt, int64, error) {
	size, err := p.size(uri)
	if err != nil {
		return nil, 0, err
	}
	f, file := p.ops.new_random_access_file, &cArray[C.TF_RandomAccessFile](1)[0]
	err = p.onPath("new_random_access_file", f, uri, func(name *C.char, s *C.TF_Status) { C.rn_reader_open(f, p.state, name, file, s) })
	if err != nil {
		C.free(unsafe.Pointer(file))
		return nil, 0, err
	}
	return &pluginReader{ops: &p.readers, file: file}, size, nil
}

func (r *pluginReader) ReadAt(dst []byte, offset int64) (done int, err error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.file == nil {
		return 0, fs.ErrClosed
	}
	for done < len(dst) && err == nil {
		var got C.int64_t
		rest := dst[done:]
		err = supplied("read", r.ops.read, func(s *C.TF_Status) {
			got = C.rn_reader_read(r.ops.read, r.file, C.uint64_t(offset)+C.uint64_t(done), C.size_t(len(rest)), firstChar(rest), s)
		})
		if int64(got) > int64(len(rest)) {
			return done, status.Errorf(status.Internal, "the plugin claims to have read %d bytes into room for %d", int64(got), len(rest))
		}
		if done += int(max(got, 0)); errors.Is(err, status.OutOfRange) || err == nil && got <= 0 {
			err = io.EOF
		}
	}
	return done, err
}

func (r *pluginReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		C.rn_reader_cleanup(r.ops.cleanup, r.file)
		C.free(unsafe.Pointer(r.file))
		r.file = nil
	}
	return nil
}

// pluginWriter is a plugin's file that is being written.
type pluginWriter struct {
	ops  *C.TF_WritableFileOps
	file *C.TF_WritableFile // nil once closed
}

func (p *pluginFileSystem) Create(uri string) (io.WriteCloser, error) {
	return p.openWriter("new_writable_file", p.ops.new_writable_file, uri)
}

func (p *pluginFileSystem) Append(uri string) (io.WriteCloser, error) {
	return p.openWriter("new_appendable_file", p.ops.new_appendable_file, uri)
}

func (p *pluginFileSystem) openWriter(operation string, f pluginFunction, uri string) (io.WriteCloser, error) {
	file := &cArray[C.TF_WritableFile](1)[0]
	if err := p.onPath(operation, f, uri, func(name *C.char, s *C.TF_Status) { C.rn_writer_open(f, p.state, name, file, s) }); err != nil {
		C.free(unsafe.Pointer(file))
		return nil, err
	}
	return &pluginWriter{&p.writers, file}, nil
}

func (w *pluginWriter) use(operation string, f pluginFunction, call func(*C.TF_Status)) error {
	if w.file == nil {
		return fs.ErrClosed
	}
	return supplied(operation, f, call)
}

func (w *pluginWriter) act(operation string, f pluginFunction) error {
	return w.use(operation, f, func(s *C.TF_Status) { C.rn_writer_act(f, w.file, s) })
}

func (w *pluginWriter) Write(data []byte) (int, error) {
	f := w.ops.append
	if err := w.use("append", f, func(s *C.TF_Status) { C.rn_writer_append(f, w.file, firstChar(data), C.size_t(len(data)), s) }); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (w *pluginWriter) Flush() error {
	if w.ops.flush == nil {
		return nil
	}
	return w.act("flush", w.ops.flush)
}

func (w *pluginWriter) Sync() error {
	if w.ops.sync == nil {
		return w.Flush()
	}
	return w.act("sync", w.ops.sync)
}

func (w *pluginWriter) Close() error {
	err := w.act("close", w.ops.close)
	if w.file != nil {
		C.rn_writer_cleanup(w.ops.cleanup, w.file)
		C.free(unsafe.Pointer(w.file))
		w.file = nil
	}
	return err
}
