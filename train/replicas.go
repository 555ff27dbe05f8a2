package train

import (
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/status"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// Replicas is one process's link to others that train copies of the same model. A *cluster.Member is one.
// All of them call its methods in the same order, and each gets the same results.
type Replicas interface {
	// Size returns the number of replicas, this one included.
	Size() int
	// Sum adds up every replica's x.
	Sum(s *op.Scope, x tf.Output) tf.Output
	// Gather joins every replica's x along the first axis, in whose size they may differ.
	Gather(s *op.Scope, x tf.Output) tf.Output
	// Broadcast returns the first replica's x.
	Broadcast(s *op.Scope, x tf.Output) tf.Output
}

// Across returns an optimiser with o's state whose steps follow the mean of all replicas' gradients.
// Copies that start the same, as after [Variables.Broadcast], then stay the same to the bit.
// In each step, the same variables must have gradients on all replicas, and the same ones be sparse.
func (o *Optimizer) Across(replicas Replicas) *Optimizer {
	if o == nil {
		return nil
	}
	shared := *o
	shared.replicas = replicas
	return &shared
}

// Broadcast sets every variable to the value that it has on the first replica. Only that one then
// needs the same seed as before, or to read a checkpoint. If it fails, no variable has changed.
func (vs Variables) Broadcast(s *op.Scope, replicas Replicas) {
	if s.UpdateErr("Broadcast", vs.check()); replicas == nil {
		s.UpdateErr("Broadcast", status.Invalidf("there are no replicas"))
	}
	if s.Err() != nil {
		return
	}
	paths := slices.Sorted(maps.Keys(vs))
	values := make([]tf.Output, len(paths))
	for i, path := range paths {
		values[i] = replicas.Broadcast(s, vs[path].Read(s))
	}
	for i, path := range paths {
		vs[path].Assign(s, values[i])
	}
}

// average exchanges the dense gradients of each type as one tensor, since small messages cost more
// than copies do. Sparse ones stay sparse: they become the rows of all replicas.
func (o *Optimizer) average(s *op.Scope, gradients []op.Gradient) []op.Gradient {
	gradients = slices.Clone(gradients)
	share := func(x tf.Output) tf.Output {
		if s.Err() != nil {
			return x
		}
		return op.Mul(s, x, cast(s, op.Const(s, 1/float64(o.replicas.Size())), x.DataType()))
	}
	dense := map[tf.DataType][]*tf.Output{}
	for i := range gradients {
		switch g := &gradients[i]; {
		case g.Values.Op == nil:
		case isSparse(*g):
			g.Indices, g.Values = o.replicas.Gather(s, g.Indices), o.replicas.Gather(s, share(g.Values))
		default:
			dense[g.Values.DataType()] = append(dense[g.Values.DataType()], &g.Values)
		}
	}
	for _, dtype := range slices.Sorted(maps.Keys(dense)) {
		// Dividing first keeps a sum of 16-bit floats from overflowing.
		asOne(s, dense[dtype], func(flat tf.Output) tf.Output { return o.replicas.Sum(s, share(flat)) })
	}
	return gradients
}

// asOne replaces tensors by their parts of what change makes of them when they are laid end to end.
func asOne(s *op.Scope, tensors []*tf.Output, change func(tf.Output) tf.Output) {
	flat, sizes := make([]tf.Output, len(tensors)), make([]tf.Output, len(tensors))
	vector, axis := op.Const(s, []int32{-1}), op.Const(s, int32(0))
	for i, t := range tensors {
		flat[i], sizes[i] = op.Reshape(s, *t, vector), op.Size(s, *t, op.SizeOutType(tf.Int64))
	}
	whole := flat[0]
	if len(flat) > 1 {
		whole = op.ConcatV2(s, flat, axis)
	}
	for i, part := range op.SplitV(s, change(whole), op.Pack(s, sizes), axis, int64(len(tensors))) {
		*tensors[i] = op.Reshape(s, part, op.Shape(s, *tensors[i]))
	}
}
