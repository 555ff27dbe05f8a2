// Package status gives errors TensorFlow's status codes and the node that failed.
package status

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"strings"
)

// Code is a TensorFlow status code. It is an error itself, so that
// errors.Is(err, status.NotFound) tests the code of err.
type Code int32

// The codes, numbered as TensorFlow and gRPC number them.
const (
	OK Code = iota
	Canceled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", //nolint:misspell // TensorFlow's name
	"ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
	"OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// String returns TensorFlow's name for the code, such as INVALID_ARGUMENT.
func (c Code) String() string {
	if c < 0 || int(c) >= len(codeNames) {
		return fmt.Sprintf("CODE_%d", int32(c))
	}
	return codeNames[c]
}

func (c Code) Error() string { return c.String() }

// Error is a failure with a code and, if an op caused it, that op's node.
type Error struct {
	Code Code
	Node string
	Op   string
	Err  error
}

func (e *Error) Error() string {
	if e.Op == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("node %q (%s): %v", e.Node, e.Op, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Is reports whether target is e's code.
func (e *Error) Is(target error) bool { return target == e.Code }

// Errorf formats an error with a code. It wraps the operand of %w, and cuts long lists and quoted texts short.
func Errorf(code Code, format string, args ...any) error {
	abridge(args)
	return &Error{Code: code, Err: fmt.Errorf(format, args...)}
}

// Invalidf formats an InvalidArgument error.
func Invalidf(format string, args ...any) error {
	return Errorf(InvalidArgument, format, args...)
}

// CodeOf returns the code that err carries, or the one that suits a context or file error.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	switch {
	case err == nil:
		return OK
	case errors.Is(err, context.Canceled):
		return Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return DeadlineExceeded
	case errors.Is(err, fs.ErrNotExist):
		return NotFound
	case errors.Is(err, fs.ErrExist):
		return AlreadyExists
	case errors.Is(err, fs.ErrPermission):
		return PermissionDenied
	}
	return Unknown
}

// FromContext returns the error that ends a run once its context is done, and nil until then.
func FromContext(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return Errorf(CodeOf(err), "the run was stopped: %w", err)
	}
	return nil
}

// AtNode attributes err to a node, unless it already names one further in.
func AtNode(err error, node, op string) error {
	if coded, ok := errors.AsType[*Error](err); err == nil || ok && coded.Op != "" {
		return err
	}
	return &Error{Code: CodeOf(err), Node: node, Op: op, Err: err}
}

// ErrPanic is the cause of every error that Recover makes. It marks a bug in Runnel.
var ErrPanic = errors.New("internal error")

// Recover turns a panic into an Internal error in *err. It must be deferred.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = FromPanic(cause)
	}
}

// FromPanic returns the Internal error for a recovered value. It names the place, for a bug report.
func FromPanic(cause any) error {
	return Errorf(Internal, "%w: %v%s", ErrPanic, cause, panicSite())
}

// panicSite describes the code that began the panic which is under way, if there is one.
func panicSite() string {
	callers := make([]uintptr, 32)
	frames, panicking := runtime.CallersFrames(callers[:runtime.Callers(0, callers)]), false
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if panicking && !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf(" (in %s, %s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
	return ""
}
