// Package cpu holds the float32 kernels: matrix products, convolutions, pooling,
// attention and vector maths, and the worker pool that they run on.
//
// It knows slices, not tensors. Matrices are row-major and images are NHWC.
// Sizes are the caller's to validate: a slice too short for the sizes given is a
// bug, and panics before any assembly touches it. An output must not overlap an
// input unless the function says that it may. Like TensorFlow's, the kernels may
// treat denormal numbers as zero.
//
// Functions that take a [*Team] spread their work over it, and allocate nothing
// once the team's scratch memory has grown. The others run on the caller.
package cpu

//go:generate go run -C gen . ..
