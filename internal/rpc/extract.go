package rpc

import (
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
)

// Extract reads a message of size bytes, and returns it without the field at the end of path.
// It has take read each value of that field, so that bulk data is copied once.
func Extract(r *mem.Reader, size int, path []protowire.Number, take func(r *mem.Reader, size int) error) ([]byte, error) {
	return extractUpTo(r, r.Remaining()-size, path, take)
}
