package main

// #include "internal.h"
import "C"

import (
	"io"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// newEnv returns the state of a new session or eager context. As in TensorFlow, ops may use any file.
func newEnv() *kernel.Env {
	env := kernel.NewEnv(vfs.System{})
	env.Stdout, env.Stderr = printer{env.Stdout}, printer{env.Stderr}
	return env
}

// printer sends what an op prints to the log listeners or, while there are none, to a stream.
type printer struct{ stream io.Writer }

func (p printer) Write(message []byte) (int, error) {
	if C.rn_tell_listeners(temporary(string(message))) {
		return len(message), nil
	}
	return p.stream.Write(message)
}
