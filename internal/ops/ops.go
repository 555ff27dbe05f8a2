// Package ops gathers the op families into one registry.
package ops

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/array"
	"github.com/runnel-ml/runnel/internal/ops/basic"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/ops/dataset"
	"github.com/runnel-ml/runnel/internal/ops/files"
	"github.com/runnel-ml/runnel/internal/ops/image"
	"github.com/runnel-ml/runnel/internal/ops/linalg"
	"github.com/runnel-ml/runnel/internal/ops/list"
	"github.com/runnel-ml/runnel/internal/ops/lookup"
	"github.com/runnel-ml/runnel/internal/ops/math"
	"github.com/runnel-ml/runnel/internal/ops/nn"
	"github.com/runnel-ml/runnel/internal/ops/parsing"
	"github.com/runnel-ml/runnel/internal/ops/quantized"
	"github.com/runnel-ml/runnel/internal/ops/queue"
	"github.com/runnel-ml/runnel/internal/ops/ragged"
	"github.com/runnel-ml/runnel/internal/ops/random"
	"github.com/runnel-ml/runnel/internal/ops/signal"
	"github.com/runnel-ml/runnel/internal/ops/sparse"
	"github.com/runnel-ml/runnel/internal/ops/strings"
	"github.com/runnel-ml/runnel/internal/ops/transfer"
	"github.com/runnel-ml/runnel/internal/ops/variable"
)

// Family is a group of related ops.
type Family struct {
	Name     string
	Register func(*kernel.Registry)
}

// Families lists the built-in ops.
func Families() []Family {
	return []Family{
		{"array", array.Register},
		{"basic", basic.Register},
		{"collective", collective.Register},
		{"dataset", dataset.Register},
		{"files", files.Register},
		{"image", image.Register},
		{"linalg", linalg.Register},
		{"list", list.Register},
		{"lookup", lookup.Register},
		{"math", math.Register},
		{"nn", nn.Register},
		{"parsing", parsing.Register},
		{"quantized", quantized.Register},
		{"queue", queue.Register},
		{"ragged", ragged.Register},
		{"random", random.Register},
		{"signal", signal.Register},
		{"sparse", sparse.Register},
		{"strings", strings.Register},
		{"transfer", transfer.Register},
		{"variable", variable.Register},
	}
}

var builtin = sync.OnceValue(func() *kernel.Registry {
	registry := kernel.NewRegistry()
	for _, family := range Families() {
		family.Register(registry)
	}
	registry.Working = working
	return registry
})

// Builtin returns the registry of all built-in ops, which users' ops extend.
func Builtin() *kernel.Registry { return builtin() }
