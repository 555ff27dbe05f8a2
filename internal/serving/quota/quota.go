// Package quota bounds the memory that requests hold.
package quota

import (
	"errors"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/status"
)

// ErrTooLarge marks a request that no amount of waiting would admit.
var ErrTooLarge = errors.New("the request is too large")

// TooLarge returns the error for a part of a request that is above the limit for one request.
func TooLarge(part string, limit int) error {
	return status.Errorf(status.ResourceExhausted, "%w: %s would take more than %d bytes, the limit that --max_request_size sets", ErrTooLarge, part, limit)
}

// Overhead is charged for each request beside its body, for its goroutine and its buffers.
const Overhead = 16 << 10

// Budget counts the bytes of the requests in progress. It is safe for concurrent use.
type Budget struct {
	// Each is the most bytes of one request, and Total of all together.
	Each, Total int

	used atomic.Int64
}

// Take reserves bytes, which the caller must Return, or fails at once.
func (b *Budget) Take(bytes int) error {
	if b.used.Add(int64(bytes)) > int64(b.Total) {
		b.Return(bytes)
		return status.Errorf(status.ResourceExhausted, "the server is full: requests in progress hold the %d bytes that --max_pending_size allows", b.Total)
	}
	return nil
}

// Return gives back what Take reserved.
func (b *Budget) Return(bytes int) { b.used.Add(-int64(bytes)) }
