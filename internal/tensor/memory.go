package tensor

import (
	"math"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/hugepage"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

// alignment is a cache line, and the width of the widest vector register.
const alignment = 64

// MaxBytes returns the size of the largest tensor that the process could hold.
// Go cannot recover from a failed allocation, so larger ones are refused beforehand.
func MaxBytes() int { return limits.Capacity() }

// Reserve returns an error unless a tensor is valid, takes at most limit bytes, and the process has room for it.
func Reserve(dtype DType, shape Shape, limit int) error {
	const smallBytes = 1 << 10 // less than the message or call that asks for it
	size, err := SizeOf(dtype, shape, limit)
	if err != nil || size < smallBytes {
		return err
	}
	return limits.Reserve(size)
}

// Footprint returns the bytes of t's own memory, without those of the strings or objects in it.
func (t *Tensor) Footprint() int { return t.count * t.dtype.footprint() }

// TextBytes returns the sum of the lengths of t's strings, if it has any. Strings that share memory count in full.
func (t *Tensor) TextBytes() (size int) {
	if t.dtype == String {
		for _, text := range Data[string](t) {
			size += len(text)
		}
	}
	return size
}

// Address returns the start of t's memory, which lives as long as any view of t.
func (t *Tensor) Address() unsafe.Pointer { return t.data }

// footprint returns the bytes that one element occupies in a tensor's own memory.
func (d DType) footprint() int {
	if size := d.Size(); size > 0 {
		return size
	}
	return int(unsafe.Sizeof("")) // an interface is as large
}

// SizeOf returns the bytes of a tensor, or an error if it is invalid or larger than limit.
func SizeOf(dtype DType, shape Shape, limit int) (int, error) {
	switch {
	case !dtype.Valid():
		return 0, status.Errorf(status.Unimplemented, "tensors of type %v are not supported", dtype)
	case len(shape) > MaxRank:
		return 0, status.Invalidf("rank %d is above the limit of %d", len(shape), MaxRank)
	case !shape.Known():
		return 0, status.Invalidf("shape %v has a negative dimension", []int(shape.Clone()))
	}
	count := shape.Len()
	if count < 0 {
		return 0, status.Invalidf("the element count of shape %v overflows", shape.String())
	}
	size := MulDims(count, dtype.footprint())
	if size < 0 || size > limit {
		return 0, limits.Memory.Exceeded(limit, "a "+dtype.String()+" tensor of shape "+shape.String())
	}
	return size, nil
}

func allocate(dtype DType, shape Shape, count int) *Tensor {
	t := &Tensor{shape: shape, count: count, dtype: dtype}
	switch size := dtype.Size(); {
	case size > 0:
		t.data = unsafe.Pointer(unsafe.SliceData(alignedBytes(count * size)))
	case dtype == String:
		t.data = unsafe.Pointer(unsafe.SliceData(make([]string, count)))
	default:
		t.data = unsafe.Pointer(unsafe.SliceData(make([]Object, count)))
	}
	return t
}

func alignedBytes(size int) []byte {
	size = (size + alignment - 1) &^ (alignment - 1)
	// Go's size classes align multiples of 64 already; the language does not promise it.
	if memory := hugepage.Make[byte](size); size == 0 || misalignment(memory) == 0 {
		return memory
	}
	memory := make([]byte, size+alignment)
	return memory[alignment-misalignment(memory):][:size]
}

func misalignment(memory []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % alignment)
}

// FromBytes returns the numeric or boolean tensor with these little-endian bytes.
// It shares them when they are aligned for the type.
func FromBytes(dtype DType, shape Shape, content []byte) (*Tensor, error) {
	size, err := SizeOf(dtype, shape, math.MaxInt)
	if err != nil {
		return nil, err
	}
	if dtype.Size() == 0 || size != len(content) {
		return nil, status.Invalidf("%d bytes cannot make a %v tensor of shape %v", len(content), dtype, shape)
	}
	if dtype == Bool {
		content = normalBools(content)
	} else if misalignment(content)%min(dtype.Size(), 8) != 0 {
		content = append(alignedBytes(size)[:0], content...)
	}
	return &Tensor{data: unsafe.Pointer(unsafe.SliceData(content)), shape: shape, count: shape.Len(), dtype: dtype}, nil
}

// normalBools copies content as zeros and ones: Go's operators misbehave on any other bool.
func normalBools(content []byte) []byte {
	normal := make([]byte, len(content))
	for i, b := range content {
		normal[i] = min(b, 1)
	}
	return normal
}

// Buffer is memory that holds one numeric tensor after another. It grows to fit the largest.
type Buffer struct {
	memory []byte
	total  *int // of the buffers that are counted together
}

// CountIn has b keep its size added to total.
func (b *Buffer) CountIn(total *int) {
	if b.total == nil {
		b.total, *total = total, *total+len(b.memory)
	}
}

func (b *Buffer) hold(memory []byte) {
	if b.total != nil {
		*b.total += len(memory) - len(b.memory)
	}
	b.memory = memory
}

// Release lets go of b's memory.
func (b *Buffer) Release() { b.hold(nil) }

// Lend makes t a borrowed tensor in b's memory, with unspecified contents.
// The type and shape must have passed SizeOf.
func (b *Buffer) Lend(t *Tensor, dtype DType, shape Shape) {
	count := shape.Len()
	if size := count * dtype.Size(); size > len(b.memory) {
		// A size that has changed is likely to again, and for a small model allocating costs more than running.
		const maxHeadroom = 64 << 10
		b.hold(alignedBytes(size + min(8*len(b.memory), maxHeadroom)))
	}
	*t = Tensor{data: unsafe.Pointer(unsafe.SliceData(b.memory)), shape: shape, count: count, dtype: dtype, borrowed: true}
}

// New is Lend for any type and shape. If b is nil or cannot hold the type, it is the function New.
func (b *Buffer) New(dtype DType, shape Shape) (*Tensor, error) {
	if b == nil || dtype.Size() == 0 {
		return New(dtype, shape)
	}
	if err := Reserve(dtype, shape, MaxBytes()); err != nil {
		return nil, err
	}
	t := new(Tensor)
	b.Lend(t, dtype, shape)
	return t, nil
}

// Holds reports whether t lies at the start of b's memory.
func (b *Buffer) Holds(t *Tensor) bool {
	return b != nil && b.memory != nil && t.data == unsafe.Pointer(unsafe.SliceData(b.memory))
}

// Take returns t as a tensor that the caller owns. If t lies in b, b gives up its memory.
// Otherwise the result is a copy.
func (b *Buffer) Take(t *Tensor) *Tensor {
	if !b.Holds(t) {
		return t.Clone()
	}
	b.Release()
	return &Tensor{data: t.data, shape: t.shape.Clone(), count: t.count, dtype: t.dtype}
}

// Size returns the bytes that b holds.
func (b *Buffer) Size() int { return len(b.memory) }
