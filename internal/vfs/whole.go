package vfs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

// ReadFile returns the content of a file, or an error if it has more than limit bytes.
func ReadFile(files FS, name string, limit int) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(file, name, limit)
}

// ReadAll is ReadFile for a file that is open.
func ReadAll(file File, name string, limit int) ([]byte, error) {
	return readWhole(name, io.NewSectionReader(file, 0, file.Size()), file.Size(), limit)
}

func readWhole(name string, source io.Reader, size int64, limit int) ([]byte, error) {
	if size < 0 || size > int64(limit) {
		return nil, status.Errorf(status.ResourceExhausted, "%s has %d bytes, above the memory limit of %d", name, size, limit)
	}
	if err := limits.Reserve(int(size)); err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	content := make([]byte, size)
	_, err := io.ReadFull(source, content)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	} else if err == nil {
		// An archive verifies its checksum only on reaching the end.
		_, err = source.Read(make([]byte, 1))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		code := status.DataLoss
		if coded, ok := errors.AsType[*status.Error](err); ok {
			code = coded.Code
		}
		return nil, status.Errorf(code, "reading %s: %w", name, err)
	}
	return content, nil
}

// CheckDownloaded returns an error if the file is the stand-in that Git LFS leaves for one it has not fetched.
func CheckDownloaded(file io.ReaderAt, name string) error {
	const mark = "version https://git-lfs"
	var head [len(mark)]byte
	if n, _ := file.ReadAt(head[:], 0); bytes.Equal(head[:n], []byte(mark)) {
		return status.Errorf(status.DataLoss, "%s is a Git LFS pointer, not the file itself: run `git lfs pull` to fetch it", name)
	}
	return nil
}

// Draft is a file that is written under a temporary name, so that a failure leaves the old one whole.
type Draft struct {
	files           FS
	name, temporary string
}

// WriteDraft writes a file's future content to stable storage. Commit or Discard must follow.
func WriteDraft(files FS, name string, write func(io.Writer) error) (*Draft, error) {
	draft := &Draft{files, name, TemporaryName(name)}
	file, err := files.Create(draft.temporary)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(file, 1<<16)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		draft.Discard()
		return nil, err
	}
	return draft, nil
}

// Commit puts the file in its place.
func (d *Draft) Commit() error {
	err := d.files.Rename(d.temporary, d.name)
	if err != nil {
		d.Discard()
	}
	return err
}

// Discard removes the draft, if it can.
func (d *Draft) Discard() { _ = d.files.Remove(d.temporary) }

// WriteFile replaces a file's content, all at once or not at all.
func WriteFile(files FS, name string, content []byte) error {
	draft, err := WriteDraft(files, name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err != nil {
		return err
	}
	return draft.Commit()
}

// Finish writes content to a file and closes it.
func Finish(file Writer, content []byte) error {
	_, err := file.Write(content)
	return errors.Join(err, file.Close())
}
