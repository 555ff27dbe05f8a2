// Package op has a constructor for each of TensorFlow's ops that Runnel runs.
//
// A constructor takes a [Scope], then the op's inputs, its required attributes, and options for
// the rest. The scope decides what happens: that of [NewScope] adds a node to a graph, that of
// [NewEagerScope] runs the op at once, and that which a [Function] gives its body traces it.
// The same Go code serves all three:
//
//	func dense(s *op.Scope, x, w, b tf.Output) tf.Output {
//		return op.Relu(s, op.BiasAdd(s, op.MatMul(s, x, w), b))
//	}
//
// Constructors return no errors. A scope keeps its first, after which they do nothing; see [Scope.Err].
//
// [Variable] holds state, [While] and [If] are control flow, [Tape] and [Accumulator]
// differentiate, and [Model] is a SavedModel to call and train.
package op

//go:generate go run ../../internal/opgen .
