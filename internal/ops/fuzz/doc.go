// Package fuzz holds the tests that run every op on random shapes, attributes and indices.
//
// A search starts from an op's signature, and from TensorFlow's recorded cases where those are at
// hand. It keeps the trials that succeed or fail in a new way, and alters them further. A trial is
// a fault if it panics, breaks the kernel contract, takes far more than its memory limit, reads past
// an input or ignores its deadline. For a longer search:
//
//	go test ./internal/ops/fuzz -mutate.seed 7 -mutate.effort 20 -mutate.patience 1s
package fuzz
