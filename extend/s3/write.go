package s3

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	maxParts      = 10000 // the protocol's limit
	parallelParts = 4
)

// writer gathers a file on the local disk, since an object cannot grow, and uploads all of it at each flush.
type writer struct {
	object
	partSize int64
	spool    *os.File
	size     int64
	uploaded bool
	// failed is the error of a write. What was gathered is then incomplete, and must not replace the object.
	failed error
}

func (s *store) Create(name string) (io.WriteCloser, error) {
	o, err := s.locate(name)
	if err != nil {
		return nil, err
	} else if o.key == "" {
		return nil, vfs.ErrIsFolder
	}
	spool, err := os.CreateTemp("", "runnel-s3-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(spool.Name()) // where the system allows this, a crash leaves nothing behind
	return &writer{object: o, partSize: s.partSize, spool: spool}, nil
}

func (w *writer) Write(p []byte) (int, error) {
	n, err := w.spool.Write(p)
	w.size, w.uploaded, w.failed = w.size+int64(n), false, cmp.Or(w.failed, err)
	return n, err
}

func (w *writer) Flush() (err error) {
	switch {
	case w.failed != nil || w.uploaded:
		return w.failed
	case w.size > w.partSize:
		err = w.uploadInParts()
	default:
		_, err = w.put.within(uploadTimeout, &sdk.PutObjectInput{Bucket: &w.bucket, Key: &w.key, Body: io.NewSectionReader(w.spool, 0, w.size)})
	}
	w.uploaded = err == nil
	return err
}

func (w *writer) Close() error {
	defer os.Remove(w.spool.Name())
	return errors.Join(w.Flush(), w.spool.Close())
}

func (w *writer) uploadInParts() error {
	upload, err := w.begin.within(requestTimeout, &sdk.CreateMultipartUploadInput{Bucket: &w.bucket, Key: &w.key})
	if err != nil {
		return err
	}
	partSize := max(w.partSize, w.size/maxParts+1)
	parts := make([]types.CompletedPart, (w.size+partSize-1)/partSize)
	var errs [parallelParts]error
	var group sync.WaitGroup
	for lane := range parallelParts {
		group.Go(func() {
			for i := lane; i < len(parts) && errs[lane] == nil; i += parallelParts {
				start := int64(i) * partSize
				parts[i], errs[lane] = w.uploadPart(upload.UploadId, i, io.NewSectionReader(w.spool, start, min(partSize, w.size-start)))
			}
		})
	}
	group.Wait()
	if err = cmp.Or(errs[:]...); err == nil {
		_, err = w.complete.within(uploadTimeout, &sdk.CompleteMultipartUploadInput{
			Bucket: &w.bucket, Key: &w.key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		})
	}
	if err != nil { // parts that are left behind cost money
		_, _ = w.abort.within(requestTimeout, &sdk.AbortMultipartUploadInput{Bucket: &w.bucket, Key: &w.key, UploadId: upload.UploadId})
	}
	return err
}

func (w *writer) uploadPart(upload *string, index int, content io.Reader) (types.CompletedPart, error) {
	number := aws.Int32(int32(index + 1))
	part, err := w.putPart.within(uploadTimeout, &sdk.UploadPartInput{Bucket: &w.bucket, Key: &w.key, UploadId: upload, PartNumber: number, Body: content})
	if err != nil {
		return types.CompletedPart{}, err
	}
	return types.CompletedPart{PartNumber: number, ETag: part.ETag}, nil
}
