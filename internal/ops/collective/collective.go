// Package collective holds the ops in which the members of a group combine their tensors.
// The members are runs that share resources, of one session or one eager context, unless
// those resources are connected to a [Network].
package collective

import (
	"slices"
	"time"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Register adds the family.
func Register(r *kernel.Registry) {
	r.Add(
		collectiveOp("CollectiveReduce", Reduce, inAttrs, kernel.Unchanged),
		collectiveOp("CollectiveReduceV2", Reduce, 1, kernel.Unchanged),
		collectiveOp("CollectiveGather", Gather, inAttrs, gatherShape),
		collectiveOp("CollectiveGatherV2", Gather, 1, gatherShape),
		collectiveOp("CollectiveBcastSend", Broadcast, inAttrs, declaredShape),
		collectiveOp("CollectiveBcastSendV2", Broadcast, 1, kernel.Unchanged),
		collectiveOp("CollectiveBcastRecv", Broadcast, inAttrs, declaredShape),
		collectiveOp("CollectiveBcastRecvV2", Broadcast, 0, fedShape),
	)
}

// inAttrs says that the group's size and key and the instance's key are attributes, and not inputs.
const inAttrs = -1

// collectiveOp defines an op whose three numbers are its inputs from keys on. If that is 0, it has no tensor to give.
func collectiveOp(name string, kind Kind, keys int, rule kernel.Rule) kernel.Op {
	shape := func(s *kernel.Shapes) {
		if keys != inAttrs {
			s.Scalars(keys, keys+1, keys+2)
		}
		rule(s)
	}
	return kernel.Op{Name: name, Shape: shape, Blocks: true, Run: func(c *kernel.Context) error {
		call := newCall(c, kind, keys)
		if call.GroupSize < 1 {
			return status.Invalidf("group_size must be positive, but is %d", call.GroupSize)
		}
		if !c.OutShape(0).Known() {
			return status.Invalidf("the result's shape must be fully known, but is %v", c.OutShape(0))
		}
		var err error
		if call.Output, err = c.Alloc(0, c.OutShape(0)...); err != nil {
			return err
		}
		if network := NetworkOf(c.Resources); network != nil {
			return network.Run(c.Ctx, call)
		}
		return attend(c, call)
	}}
}

func newCall(c *kernel.Context, kind Kind, keys int) *Call {
	const longest = 1e9
	call := &Call{
		Kind: kind, Name: c.Name, MaxSubdivisions: NoSubdivision,
		Device: deviceOf(c), Position: rendezvous.PositionOf(c.Ctx), Step: stepOf(c.Ctx),
		Merge: c.Attr.String("merge_op"), Final: c.Attr.String("final_op"), Offsets: c.Attr.Ints("subdiv_offsets"),
	}
	if seconds := c.Attr.Float("timeout_seconds"); seconds > 0 {
		call.Timeout = time.Duration(min(float64(seconds), longest) * float64(time.Second))
	}
	if keys == inAttrs {
		call.GroupSize, call.GroupKey, call.InstanceKey = c.Attr.Int("group_size"), c.Attr.Int("group_key"), c.Attr.Int("instance_key")
	} else {
		call.GroupSize, call.GroupKey, call.InstanceKey = c.Int(keys), c.Int(keys+1), c.Int(keys+2)
	}
	if keys != 0 && len(c.Inputs) > 0 {
		call.Input = c.In(0)
	}
	if c.Op == "CollectiveReduceV2" {
		call.MaxSubdivisions = c.Attr.Int("max_subdivs_per_device")
	}
	return call
}

func gatherShape(s *kernel.Shapes) {
	size := s.Attr.Int("group_size")
	if s.NumInputs() > 1 {
		var known bool
		if size, known = s.Int(1); !known {
			size = tensor.Unknown
		}
	}
	if dims, ok := s.MinRank(0, 1); ok {
		s.Set(0, slices.Concat([]int{tensor.MulDims(dims[0], max(size, tensor.Unknown))}, dims[1:])...)
	}
}

func declaredShape(s *kernel.Shapes) {
	shape := s.Attr.Shape("shape")
	if s.NumInputs() > 0 {
		var fits bool
		if shape, fits = shape.Merge(s.Partial(0)); !fits {
			s.Fail("the input has shape %v, but the attribute says %v", s.Partial(0), s.Attr.Shape("shape"))
		}
	} else if !shape.Ranked {
		s.Fail("the shape of what is received must be known")
	}
	s.SetPartial(0, shape)
}

func fedShape(s *kernel.Shapes) {
	if dims, ranked := s.AsShape(3); ranked {
		s.Set(0, dims...)
	}
}
