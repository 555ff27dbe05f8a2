// Package tensorflow builds and runs TensorFlow graphs, and runs ops eagerly, in pure Go.
//
// Programs written for TensorFlow's official Go binding work once their import paths name
// this package and [github.com/runnel-ml/runnel/tensorflow/op], which has a constructor for
// each op, and adds eager scopes, traced functions and gradients.
//
// Errors are [*runnel.Error] values, so errors.Is(err, runnel.OutOfRange) tests their codes.
// To do no more than run a model, the root package is simpler.
package tensorflow

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/status"
)

// Version returns the release of TensorFlow whose behaviour Runnel follows.
func Version() string { return "2.19.1" }

// LibraryHandler would stand for a loaded library of ops.
type LibraryHandler struct{ _ struct{} }

// LoadLibrary always fails, because loading a shared library of C++ ops needs cgo.
func LoadLibrary(path string) (*LibraryHandler, error) {
	return nil, binding.Error(status.Errorf(status.Unimplemented,
		"cannot load %q without cgo: write the ops in Go and link them or load them as a Go plugin, or use Runnel's C library, libtensorflow", path))
}
