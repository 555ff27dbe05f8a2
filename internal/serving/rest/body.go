package rest

import (
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/status"
)

// Errors that have an HTTP code but no status code of their own.
var (
	errEncoding = errors.New("unsupported Content-Encoding")
	errSlowBody = errors.New("the request's body did not arrive in time")
)

// firstRoom is the memory that a body gets before any of it has arrived.
const firstRoom = 4 << 10

func mayBeLong(r *http.Request) bool { return r.ContentLength < 0 || r.ContentLength > firstRoom }

// discardBody sends the answer, and then reads the rest of a refused body for a while. Many clients
// read nothing until they have sent everything, and would see a broken connection in place of the answer.
func discardBody(w http.ResponseWriter, r *http.Request) {
	const linger = 5 * time.Second
	control := http.NewResponseController(w)
	if errors.Join(control.EnableFullDuplex(), control.SetReadDeadline(time.Now().Add(linger)), control.Flush()) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// readBody fills x.body, and charges the account as it grows, so that a false length costs little.
func (x *exchange) readBody(r *http.Request) error {
	budget := x.account.Budget
	if r.ContentLength > int64(budget.Each) {
		return quota.TooLarge("its body", budget.Each)
	}
	source, expected := io.Reader(r.Body), int(r.ContentLength)
	switch encoding := r.Header.Get("Content-Encoding"); strings.ToLower(encoding) {
	case "", "identity":
	case "gzip", "x-gzip":
		unzipped, err := gzip.NewReader(io.LimitReader(r.Body, int64(budget.Each)))
		if err != nil {
			return readError(err)
		}
		source, expected = unzipped, -1
	default:
		return status.Invalidf("%w %.40q; send gzip or none", errEncoding, encoding)
	}
	if expected < 0 {
		expected = budget.Each
	}
	x.body = x.body[:0]
	for room := 0; ; {
		if len(x.body) == room {
			more := min(max(room, firstRoom), expected+1-room) // the last byte shows a body that is too long
			if err := x.account.Take(min(more, expected-room)); err != nil {
				return err
			}
			x.body, room = slices.Grow(x.body, more), room+more
		}
		n, err := source.Read(x.body[len(x.body):room])
		switch x.body = x.body[:len(x.body)+n]; {
		case len(x.body) > expected:
			return quota.TooLarge("its body", budget.Each)
		case errors.Is(err, io.EOF):
			x.whole = true
			return x.account.Take(quota.Overhead)
		case err != nil:
			return readError(err)
		}
	}
}

func readError(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return status.Errorf(status.DeadlineExceeded, "%w", errSlowBody)
	}
	return status.Invalidf("reading the request's body: %w", err)
}
