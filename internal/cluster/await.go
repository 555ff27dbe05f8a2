package cluster

import "context"

// Await waits until an event's channel is closed or ctx ends. If both have happened the event counts, so
// that a task which stops right after a barrier still tells the others that it was passed.
func Await(ctx context.Context, event <-chan struct{}) (happened bool) {
	select {
	case <-event:
	case <-ctx.Done():
	}
	return Happened(event)
}

// Happened reports whether an event's channel is closed.
func Happened(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// Until returns a context that also ends when another does, and with its cause.
func Until(ctx, other context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}
