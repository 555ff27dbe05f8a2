package main

/*
#cgo CFLAGS: -I${SRCDIR}/../../include -Wall
#include "internal.h"
#include "tensorflow/c/logging.h"
*/
import "C"

import (
	"fmt"

	"github.com/runnel-ml/runnel/internal/status"
)

// failure is the panic that ends a call with an error.
type failure struct{ err error }

// check ends the call if err is not nil.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// must returns value, or ends the call if err is not nil.
func must[T any](value T, err error) T {
	check(err)
	return value
}

// failf ends the call with an InvalidArgument error.
func failf(format string, args ...any) { check(status.Invalidf(format, args...)) }

// guard, when deferred, reports the outcome of a call and stops any panic from reaching C.
func guard(s *C.TF_Status) { setStatus(s, outcome(recover())) }

// attempt returns the error with which a step ends, for a call that reports it later.
func attempt(step func()) (err error) {
	defer func() { err = outcome(recover()) }()
	step()
	return nil
}

func outcome(recovered any) error {
	switch cause := recovered.(type) {
	case nil:
		return nil
	case failure:
		return cause.err
	}
	return status.FromPanic(recovered)
}

// setStatus stores an outcome in s. If s is nil, it logs an error instead.
func setStatus(s *C.TF_Status, err error) {
	if err == nil {
		if s != nil && s.code != C.TF_OK {
			C.TF_SetStatus(s, C.TF_OK, nil)
		}
		return
	}
	if s == nil {
		C.rn_log(C.TF_ERROR, temporary(err.Error()))
	} else {
		C.TF_SetStatus(s, C.TF_Code(status.CodeOf(err)), temporary(err.Error()))
	}
}

func warn(format string, args ...any) {
	C.rn_log(C.TF_WARNING, temporary(fmt.Sprintf(format, args...)))
}

// errorOf returns the error that a status holds, or nil.
func errorOf(s *C.TF_Status) error {
	if s == nil || s.code == C.TF_OK {
		return nil
	}
	return status.Errorf(status.Code(s.code), "%s", C.GoString(s.message))
}
