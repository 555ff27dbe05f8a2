package runnel

import (
	"errors"

	"github.com/runnel-ml/runnel/internal/status"
)

// Code is a TensorFlow status code. It is an error itself, so that
// errors.Is(err, runnel.InvalidArgument) tests the code of err.
type Code int

// The codes, numbered as TensorFlow and gRPC number them.
const (
	Canceled           = Code(status.Canceled)
	Unknown            = Code(status.Unknown)
	InvalidArgument    = Code(status.InvalidArgument)
	DeadlineExceeded   = Code(status.DeadlineExceeded)
	NotFound           = Code(status.NotFound)
	AlreadyExists      = Code(status.AlreadyExists)
	PermissionDenied   = Code(status.PermissionDenied)
	ResourceExhausted  = Code(status.ResourceExhausted)
	FailedPrecondition = Code(status.FailedPrecondition)
	Aborted            = Code(status.Aborted)
	OutOfRange         = Code(status.OutOfRange)
	Unimplemented      = Code(status.Unimplemented)
	Internal           = Code(status.Internal)
	Unavailable        = Code(status.Unavailable)
	DataLoss           = Code(status.DataLoss)
	Unauthenticated    = Code(status.Unauthenticated)
)

// Error returns TensorFlow's name for the code, such as INVALID_ARGUMENT.
func (c Code) Error() string { return status.Code(c).String() }

// Error is the type of every error that this package returns.
// It wraps its cause, such as context.Canceled or fs.ErrNotExist.
type Error struct {
	Code Code
	// Node and Op are the name and the op of the graph's node that failed, if one did.
	Node, Op string

	cause error
}

func (e *Error) Error() string {
	if e.cause == nil {
		return e.Code.Error()
	}
	return e.cause.Error()
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is e's code.
func (e *Error) Is(target error) bool { return target == e.Code }

func export(err error) error {
	if err == nil {
		return nil
	}
	exported := &Error{Code: Code(status.CodeOf(err)), cause: err}
	for cause := err; cause != nil && exported.Op == ""; {
		failure, found := errors.AsType[*status.Error](cause)
		if !found {
			break
		}
		exported.Node, exported.Op, cause = failure.Node, failure.Op, failure.Err
	}
	return exported
}
