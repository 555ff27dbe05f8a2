// Package clusterpb holds the messages that the tasks of a TensorFlow cluster exchange.
// It follows the rules of package pb, and is apart from it so that only cluster members link it.
package clusterpb
