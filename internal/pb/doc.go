// Package pb holds the wire schemas that Runnel shares with TensorFlow.
//
// They declare only the fields in use; decoding keeps the others as unknown
// fields. The proto package and file paths are Runnel's own, so that a program
// can link TensorFlow's generated messages beside these.
package pb

//go:generate go run -C ../../tools ./protogen ../internal/pb
