package main

// #include "internal.h"
import "C"

import (
	"sync"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// items returns a C array as a slice, which is valid during the call.
func items[T any](first *T, count C.int) []T {
	if count < 0 || (first == nil && count > 0) {
		failf("an array is NULL or has a negative length")
	}
	return unsafe.Slice(first, int(count))
}

// mapped returns the result of convert for each element.
func mapped[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, element := range from {
		to[i] = convert(element)
	}
	return to
}

// bytesAt returns C memory as a slice, which is valid during the call.
func bytesAt[P ~unsafe.Pointer](data P, size C.size_t) []byte {
	if int(size) < 0 || (data == nil && size > 0) {
		failf("%d bytes at %p are not valid memory", uint64(size), unsafe.Pointer(data))
	}
	return unsafe.Slice((*byte)(data), int(size))
}

func goString(text *C.char) string { return C.GoString(text) }

// temporary returns text for a C function that does not keep it.
func temporary(text string) *C.char {
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00")))
}

func cBool(b bool) C.uchar {
	if b {
		return 1
	}
	return 0
}

// partial converts a shape whose rank and dimensions may be -1.
func partial(dims *C.int64_t, rank C.int) tensor.Partial {
	if rank < 0 {
		return tensor.Partial{}
	}
	return tensor.Ranked(mapped(items(dims, rank), func(d C.int64_t) int { return tensor.ToInt(int64(d)) })...)
}

// cStrings makes C strings that last until free, once for each text.
type cStrings struct {
	mu   sync.Mutex
	made map[string]*C.char
}

func (c *cStrings) get(text string) *C.char {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made[text] == nil {
		if c.made == nil {
			c.made = map[string]*C.char{}
		}
		c.made[text] = C.CString(text)
	}
	return c.made[text]
}

func (c *cStrings) free() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, text := range c.made {
		C.free(unsafe.Pointer(text))
	}
	c.made = nil
}

// parse decodes a message of type M. It keeps none of the bytes.
func parse[M any, P interface {
	*M
	proto.Message
}](encoded []byte) P {
	message := P(new(M))
	if err := proto.Unmarshal(encoded, message); err != nil {
		failf("cannot parse the %s: %w", proto.MessageName(message).Name(), err)
	}
	return message
}

// contents returns the bytes of a buffer, or none if it is NULL.
func contents(buffer *C.TF_Buffer) []byte {
	if buffer == nil {
		return nil
	}
	return bytesAt(buffer.data, buffer.length)
}

func encode(message proto.Message) []byte {
	return must(proto.MarshalOptions{Deterministic: true}.Marshal(message))
}

// newBuffer returns a copy of data that the caller owns.
func newBuffer(data []byte) *C.TF_Buffer {
	buffer := C.TF_NewBufferFromString(unsafe.Pointer(unsafe.SliceData(data)), C.size_t(len(data)))
	if buffer == nil {
		check(status.Errorf(status.ResourceExhausted, "no memory for a buffer of %d bytes", len(data)))
	}
	return buffer
}

// fill copies data into the caller's empty buffer.
func fill(buffer *C.TF_Buffer, data []byte) {
	if buffer == nil || buffer.data != nil {
		failf("the buffer to fill is NULL or not empty")
	}
	made := newBuffer(data)
	*buffer = *made
	C.free(unsafe.Pointer(made))
}

// at returns an element, or ends the call if the index is out of range.
func at[T any](list []T, index C.int, what string) T {
	if index < 0 || int(index) >= len(list) {
		check(status.Errorf(status.OutOfRange, "%s %d is not among the %d that there are", what, int(index), len(list)))
	}
	return list[index]
}

// writeSome converts as many values as there is room for, and returns how many there are in all.
func writeSome[From, To any](out *To, room C.int, values []From, convert func(From) To) C.int {
	array := items(out, min(max(room, 0), C.int(len(values))))
	for i := range array {
		array[i] = convert(values[i])
	}
	return C.int(len(values))
}

// writeShape writes a shape, whose rank the caller must know.
func writeShape(dims *C.int64_t, rank C.int, shape tensor.Shape) {
	if int(rank) != len(shape) {
		failf("the rank is %d, not %d", len(shape), int(rank))
	}
	writeSome(dims, rank, shape, cInt64)
}

func cInt64[T int | int64](v T) C.int64_t { return C.int64_t(v) }

// mallocString returns text for the caller to free, and stores its size.
func mallocString(text string, size *C.size_t) *C.char {
	if size != nil {
		*size = C.size_t(len(text))
	}
	return C.CString(text)
}

func goStrings[P ~*C.char](first *P, count C.int) []string {
	return mapped(items(first, count), func(text P) string { return C.GoString(text) })
}

// place returns a pointer through which the caller gets a result, or ends the call if it is NULL.
func place[T any](out *T) *T {
	if out == nil {
		failf("the pointer for a result is NULL")
	}
	return out
}
