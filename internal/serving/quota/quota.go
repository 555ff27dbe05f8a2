// Package quota bounds the memory that requests hold.
package quota

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/limits"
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

// Account is one request's share of a budget.
type Account struct {
	Budget *Budget

	held int64
}

// Take reserves bytes until Close, or fails at once. A request that is alone may go above
// the total, since waiting would not help it. If a is nil, only the process's room counts.
func (a *Account) Take(bytes int) error {
	if a != nil {
		b := a.Budget
		a.held += int64(bytes)
		if used := b.used.Add(int64(bytes)); used > max(int64(b.Total), a.held) {
			a.Close() // so that the others can finish
			return status.Errorf(status.ResourceExhausted, "the server is full: requests in progress hold the %d bytes that --max_pending_size allows", b.Total)
		}
	}
	return limits.Reserve(bytes)
}

// Close gives back all that was taken. The account can be used again.
func (a *Account) Close() {
	if a.held > 0 {
		a.Budget.used.Add(-a.held)
		a.held = 0
	}
}

type accountKey struct{}

// With returns the context of a request that has an account.
func With(ctx context.Context, a *Account) context.Context {
	return context.WithValue(ctx, accountKey{}, a)
}

// Of returns what With was given, or nil.
func Of(ctx context.Context) *Account {
	a, _ := ctx.Value(accountKey{}).(*Account)
	return a
}
