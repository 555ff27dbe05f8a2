package cluster

import (
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// These are the keys that MultiWorkerMirroredStrategy uses.
const groupKey, firstInstanceKey = 1, 100

// keys returns the operands that name the next collective.
func (m *Member) keys(s *op.Scope) (size, group, instance tf.Output) {
	instance = op.AddV2(s, m.lastKey.Read(s), op.Const(s, int32(1)))
	m.lastKey.Assign(s, instance)
	return op.Const(s, int32(m.size)), op.Const(s, int32(groupKey)), instance
}

// Sum returns the sum of every member's x, with the same bits on each.
//
// Like the other collectives it serves eager scopes and traces, and has no gradient. All members must
// run the same collectives in the same order, on tensors of the same type and shape, one goroutine at a time.
// The types are the floats, int32 and int64.
func (m *Member) Sum(s *op.Scope, x tf.Output) tf.Output {
	size, group, instance := m.keys(s)
	return op.CollectiveReduceV2(s, x, size, group, instance, nil, "Add", "Id")
}

// Mean returns [Member.Sum] divided by the number of members. Integers are rounded towards zero.
func (m *Member) Mean(s *op.Scope, x tf.Output) tf.Output {
	sum := m.Sum(s, x)
	if s.Err() != nil {
		return sum
	}
	return op.Div(s, sum, op.Cast(s, op.Const(s, int32(m.size)), sum.DataType()))
}

// Broadcast returns the x of member 0. The others give an x only for its type and shape. It may also be of bools.
func (m *Member) Broadcast(s *op.Scope, x tf.Output) tf.Output {
	if s.Err() == nil && x.Op != nil && x.DataType() == tf.Bfloat16 { // which the ops do not take
		return op.Bitcast(s, m.Broadcast(s, op.Bitcast(s, x, tf.Half)), tf.Bfloat16)
	}
	size, group, instance := m.keys(s)
	if m.rank == 0 {
		return op.CollectiveBcastSendV2(s, x, size, group, instance)
	}
	shape := op.Shape(s, x)
	if s.Err() != nil {
		return shape
	}
	return op.CollectiveBcastRecvV2(s, size, group, instance, shape, x.DataType())
}

// Gather joins every member's x along the first axis, in the order of their ranks. They may differ in the size of that axis.
func (m *Member) Gather(s *op.Scope, x tf.Output) tf.Output {
	if s.Err() == nil && x.Op != nil && x.DataType() == tf.Bfloat16 {
		return op.Bitcast(s, m.Gather(s, op.Bitcast(s, x, tf.Half)), tf.Bfloat16)
	}
	zero, one := op.Const(s, int32(0)), op.Const(s, int32(1))
	// The op needs equal shapes, so the members tell each other theirs, and pad to the longest.
	shape := op.Shape(s, x)
	lengths := op.GatherV2(s, m.gatherEqual(s, op.ExpandDims(s, shape, zero)), zero, one)
	longest := op.Max(s, lengths, zero)
	lacking := op.Sub(s, longest, op.GatherV2(s, shape, zero, zero))
	paddings := op.ScatterNd(s, op.Const(s, [][]int32{{0, 1}}), op.ExpandDims(s, lacking, zero),
		op.Pack(s, []tf.Output{op.Size(s, shape), op.Const(s, int32(2))}))
	padded := m.gatherEqual(s, op.Pad(s, x, paddings))
	filled := op.Less(s, op.Range(s, zero, longest, one), op.ExpandDims(s, lengths, one))
	flat := op.Const(s, []int32{-1})
	return op.GatherV2(s, padded, op.Reshape(s, op.Where(s, op.Reshape(s, filled, flat)), flat), zero)
}

func (m *Member) gatherEqual(s *op.Scope, x tf.Output) tf.Output {
	size, group, instance := m.keys(s)
	return op.CollectiveGatherV2(s, x, size, group, instance, nil)
}
