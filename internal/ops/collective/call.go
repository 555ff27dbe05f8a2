package collective

import (
	"context"
	"time"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/layout"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Kind is what a collective does, numbered as on the wire.
type Kind int32

// The kinds of collective.
const (
	Reduce Kind = iota
	Broadcast
	Gather
)

func (k Kind) String() string {
	if k < Reduce || k > Gather {
		return "collective of another kind"
	}
	return [...]string{"all-reduce", "broadcast", "gather"}[k]
}

// NoSubdivision is the Call.MaxSubdivisions that asks for one ring however large the tensor is.
const NoSubdivision = -1

// Call is one member's part in one collective.
type Call struct {
	Kind                             Kind
	Name                             string
	GroupKey, GroupSize, InstanceKey int
	// Device is the index of the logical CPU. Members are combined in that order,
	// so that rounding does not depend on who came first.
	Device int
	rendezvous.Position
	// Step is the id under which TensorFlow keeps the chunks of a graph session. It is zero for eager ops.
	Step int64
	// Input is nil for one who receives a broadcast. Output is to be filled.
	Input, Output *tensor.Tensor
	// Timeout is zero if the op has none of its own.
	Timeout time.Duration

	// The rest is for a reduction. The last two say how to split it over several rings.
	Merge, Final    string
	Offsets         []int
	MaxSubdivisions int
}

// Network runs collectives whose members may be in other processes.
type Network interface {
	tensor.Object
	Run(ctx context.Context, call *Call) error
	// Abort fails the collectives under way, and all later ones.
	Abort(cause error)
}

// networkKey has a container that no graph can name, so that resetting one does not cut the connection.
var networkKey = kernel.Key{Kind: "collective network", Container: "/"}

// Connect sends the collectives of the runs that share some resources through a network.
// If that is an io.Closer, it closes with them.
func Connect(resources *kernel.Resources, network Network) error {
	connected, err := kernel.Obtain(resources, networkKey, func() (Network, error) { return network, nil })
	if err == nil && connected != network {
		return status.Errorf(status.FailedPrecondition, "collectives across tasks are enabled already")
	}
	return err
}

// Isolated returns new resources, which share nothing with others but their network.
func Isolated(others *kernel.Resources) *kernel.Resources {
	resources := new(kernel.Resources)
	if network := NetworkOf(others); network != nil {
		_ = Connect(resources, network) // they have no other
	}
	return resources
}

// NetworkOf returns what some resources were connected to, or nil.
func NetworkOf(resources *kernel.Resources) Network {
	network, _ := kernel.Find[Network](resources, networkKey)
	return network
}

// Abort fails the collectives of the runs that share some resources, now and from now on.
func Abort(resources *kernel.Resources, cause error) {
	if network := NetworkOf(resources); network != nil {
		network.Abort(cause)
	} else if h, err := hallOf(resources); err == nil {
		h.abort(cause)
	}
}

var combiners = map[string]layout.Combiner{"Add": layout.Add, "Mul": layout.Mul, "Min": layout.Min, "Max": layout.Max}

// Fold merges other into total, element by element.
func (c *Call) Fold(total, other *tensor.Tensor) error {
	if total.DType() == tensor.Float32 && c.Merge == "Add" {
		sums := tensor.Data[float32](total)
		cpu.Add(sums, sums, tensor.Data[float32](other))
		return nil
	}
	return layout.Scatter(combiners[c.Merge], total, other, []int{0}, total.Len())
}

// Finish applies the final op to what all members have been folded into.
func (c *Call) Finish(total *tensor.Tensor) {
	if c.Final != "Div" {
		return
	}
	switch total.DType() {
	case tensor.Float32:
		divide[float32](total, c.GroupSize)
	case tensor.Float64:
		divide[float64](total, c.GroupSize)
	case tensor.Int32:
		divide[int32](total, c.GroupSize)
	case tensor.Int64:
		divide[int64](total, c.GroupSize)
	default:
		wide := tensor.Widen(total)
		c.Finish(wide)
		tensor.Narrow(total, tensor.Data[float32](wide))
	}
}

func divide[T float32 | float64 | int32 | int64](t *tensor.Tensor, by int) {
	values := tensor.Data[T](t)
	for i := range values {
		values[i] /= T(by)
	}
}
