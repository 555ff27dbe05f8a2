package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// Weights are read in small pieces, in runs that jump about the file, and a request takes tens of
// milliseconds whatever its size. So a reader fetches whole blocks, keeps the recent ones,
// and fetches ahead of a run on several connections.
const (
	blockSize = 1 << 20
	maxBlocks = 64
	// maxAhead is the most blocks to fetch ahead of one read.
	maxAhead = 8
	// bodyAttempts is for an answer that breaks off. The SDK retries only until the answer starts.
	bodyAttempts = 3
	// idleTime is how long blocks outlast the last read, since a model keeps its checkpoint open.
	idleTime = 2 * time.Second
)

type reader struct {
	object
	size    int64
	version *string // every block must come from the object that was opened
	ctx     context.Context
	cancel  context.CancelFunc

	mu     sync.Mutex
	blocks map[int64]*block
	clock  int64
	idle   *time.Timer
}

type block struct {
	ready   chan struct{}
	content []byte
	err     error

	lastUse int64
	// run is how many blocks in a row have been read, ending here. It is zero for one that was only fetched ahead.
	run int64
}

func (s *store) Open(name string) (io.ReaderAt, int64, error) {
	o, err := s.locate(name)
	if err != nil {
		return nil, 0, err
	}
	file, _, err := o.inspect()
	if err != nil {
		return nil, 0, err
	} else if file == nil {
		return nil, 0, vfs.ErrIsFolder
	}
	r := &reader{object: o, size: aws.ToInt64(file.ContentLength), version: file.ETag, blocks: map[int64]*block{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.idle = time.AfterFunc(idleTime, r.forget)
	return r, r.size, nil
}

func (r *reader) ReadAt(dst []byte, offset int64) (done int, err error) {
	if offset < 0 {
		return 0, status.Invalidf("cannot read at offset %d", offset)
	}
	for done < len(dst) {
		if r.ctx.Err() != nil {
			return done, fs.ErrClosed
		} else if offset >= r.size {
			return done, io.EOF
		}
		index := offset / blockSize
		b := r.use(index, (offset+int64(len(dst)-done)-1)/blockSize-index)
		if <-b.ready; b.err != nil {
			return done, b.err
		}
		n := copy(dst[done:], b.content[offset%blockSize:])
		done, offset = done+n, offset+int64(n)
	}
	return done, nil
}

// use returns a block, and starts on those after it: the ones that the caller wants, or more as a run goes on.
func (r *reader) use(index, wanted int64) *block {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle.Reset(idleTime)
	b := r.obtain(index)
	if b.run == 0 {
		if b.run = 1; r.blocks[index-1] != nil {
			b.run += r.blocks[index-1].run
		}
	}
	for next := index + 1; next <= index+min(max(wanted, 2*(b.run-1)), maxAhead) && next*blockSize < r.size; next++ {
		r.obtain(next)
	}
	return b
}

func (r *reader) obtain(index int64) *block {
	b := r.blocks[index]
	if b == nil {
		if len(r.blocks) >= maxBlocks {
			r.dropOldest()
		}
		b = &block{ready: make(chan struct{})}
		r.blocks[index] = b
		go r.fill(b, index)
	}
	r.clock++
	b.lastUse = r.clock
	return b
}

func (r *reader) dropOldest() {
	oldest := int64(-1)
	for index, b := range r.blocks {
		if oldest < 0 || b.lastUse < r.blocks[oldest].lastUse {
			oldest = index
		}
	}
	delete(r.blocks, oldest)
}

func (r *reader) fill(b *block, index int64) {
	defer close(b.ready)
	b.content = make([]byte, min(blockSize, r.size-index*blockSize))
	for range bodyAttempts {
		if b.err = r.fetch(b.content, index*blockSize); !errors.Is(b.err, errBrokenOff) {
			break
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.err != nil && r.blocks[index] == b {
		delete(r.blocks, index) // a later read tries again
	}
}

var errBrokenOff = errors.New("the answer broke off")

func (r *reader) fetch(dst []byte, offset int64) error {
	ctx, cancel := context.WithTimeout(r.ctx, requestTimeout)
	defer cancel()
	span := fmt.Sprintf("bytes=%d-%d", offset, offset+int64(len(dst))-1)
	answer, err := r.get(ctx, &sdk.GetObjectInput{Bucket: &r.bucket, Key: &r.key, Range: &span, IfMatch: r.version})
	if err != nil {
		return explain(err)
	}
	defer answer.Body.Close()
	if answer.ContentRange == nil && offset > 0 {
		return status.Errorf(status.Unimplemented, "the server cannot send part of an object")
	}
	if _, err := io.ReadFull(answer.Body, dst); err != nil {
		return status.Errorf(status.Unavailable, "%w: %v", errBrokenOff, err) // %v, since it must not pass for io.EOF
	}
	return nil
}

func (r *reader) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.blocks)
}

func (r *reader) Close() error {
	r.cancel()
	r.idle.Stop()
	r.forget()
	return nil
}
