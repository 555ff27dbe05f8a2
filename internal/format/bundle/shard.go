package bundle

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"runtime"
	"sync"

	"github.com/runnel-ml/runnel/internal/format/crc"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	// chunkSize is read at a time, so that the checksum finds it in the cache.
	chunkSize = 256 << 10
	// minShare is the fewest bytes worth a goroutine of their own.
	minShare = 1 << 20
)

// shard is one data file, and the entries whose bytes it holds.
type shard struct {
	name    string
	file    vfs.File
	entries map[string]*pb.BundleEntryProto
}

func (s *shard) checkSize() error {
	if err := vfs.CheckDownloaded(s.file, s.name); err != nil {
		return err
	}
	size := uint64(s.file.Size())
	var end, used uint64
	for _, entry := range s.entries {
		end = max(end, uint64(entry.Offset)+uint64(entry.Size))
		used = min(used+uint64(entry.Size), size+1)
	}
	switch {
	case end > size:
		return status.Errorf(status.DataLoss, "%s is truncated: it has %d bytes, and the index expects %d", s.name, size, end)
	case used > size:
		return damaged(s.name, "the index gives its tensors overlapping places")
	}
	return nil
}

// preload verifies the whole shard and trades its file for a copy in memory.
func (s *shard) preload() error {
	content, err := vfs.ReadAll(s.file, s.name, smallData)
	if err != nil {
		return err
	}
	file := s.file
	s.file = vfs.InMemory(content)
	if err := file.Close(); err != nil {
		return err
	}
	for name, entry := range s.entries {
		if dtype := tensor.DType(entry.Dtype); dtype == tensor.String {
			_, err = s.read(name, entry, nil)
		} else if dtype.Size() > 0 {
			err = s.verify(name, entry, crc.Of(content[entry.Offset:][:entry.Size]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *shard) verify(name string, entry *pb.BundleEntryProto, sum crc.Sum) error {
	if sum.Masked() != entry.Crc32C {
		return damaged(s.name, "the checksum of %q does not match", name)
	}
	return nil
}

func (s *shard) read(name string, entry *pb.BundleEntryProto, scratch *tensor.Buffer) (*tensor.Tensor, error) {
	dtype := tensor.DType(entry.Dtype)
	if dtype.Size() == 0 && dtype != tensor.String {
		return nil, status.Errorf(status.Unimplemented, "%q in %s has type %v, which cannot be restored", name, s.name, dtype)
	}
	t, err := scratch.New(dtype, shapeOf(entry))
	if err != nil {
		return nil, err
	}
	content := t.Bytes()
	if dtype == tensor.String {
		size, err := tensor.SizeOf(tensor.Uint8, tensor.Shape{tensor.ToInt(entry.Size)}, tensor.MaxBytes())
		if err == nil { // decoding copies the bytes, and lists the lengths twice
			err = limits.Reserve(tensor.AddDims(size, size, t.Footprint()))
		}
		if err != nil {
			return nil, err
		}
		content = make([]byte, size)
	}
	sum, err := readShared(s.file, content, entry.Offset)
	if err != nil {
		return nil, status.Errorf(status.DataLoss, "reading %q from %s: %w", name, s.name, err)
	}
	if dtype == tensor.String {
		var ok bool
		if sum, ok = decodeStrings(tensor.Data[string](t), content); !ok {
			return nil, damaged(s.name, "the lengths of the strings in %q do not match their checksum", name)
		}
	}
	if err := s.verify(name, entry, sum); err != nil {
		return nil, err
	}
	if dtype == tensor.Bool {
		return tensor.FromBytes(dtype, t.Shape(), content)
	}
	return t, nil
}

// readShared fills dst on several cores, which pays because most of the time goes to faulting in fresh pages.
func readShared(file io.ReaderAt, dst []byte, offset int64) (crc.Sum, error) {
	var read func(dst []byte, offset int64, cores int) (crc.Sum, error)
	read = func(dst []byte, offset int64, cores int) (crc.Sum, error) {
		if cores < 2 || len(dst) < 2*minShare {
			return readChunks(file, dst, offset)
		}
		half := len(dst) / 2
		var group sync.WaitGroup
		var tail crc.Sum
		var tailErr error
		group.Go(func() { tail, tailErr = read(dst[half:], offset+int64(half), cores/2) })
		head, err := read(dst[:half], offset, cores/2)
		group.Wait()
		return head.Join(tail, len(dst)-half), errors.Join(err, tailErr)
	}
	return read(dst, offset, runtime.GOMAXPROCS(0))
}

func readChunks(file io.ReaderAt, dst []byte, offset int64) (sum crc.Sum, err error) {
	defer status.Recover(&err) // the file may be a user's, and this goroutine one of readShared's
	for len(dst) > 0 {
		chunk := dst[:min(len(dst), chunkSize)]
		if n, err := file.ReadAt(chunk, offset); n < len(chunk) {
			return 0, err
		}
		sum, dst, offset = sum.Add(chunk), dst[len(chunk):], offset+int64(len(chunk))
	}
	return sum, nil
}

// Strings are stored as their lengths in varints, a checksum of the lengths, and their bytes.
// Both that checksum and the entry's see each length as a fixed-width number.
func appendFixedLength(dst []byte, length uint64) []byte {
	if length > math.MaxUint32 {
		return binary.LittleEndian.AppendUint64(dst, length)
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(length))
}

func decodeStrings(dst []string, content []byte) (sum crc.Sum, ok bool) {
	if len(content) == 0 {
		return 0, true
	}
	lengths, fixed := make([]uint64, len(dst)), make([]byte, 0, 4*len(dst))
	for i := range lengths {
		length, width := binary.Uvarint(content)
		if width <= 0 {
			return 0, false
		}
		lengths[i], fixed, content = length, appendFixedLength(fixed, length), content[width:]
	}
	if sum = crc.Of(fixed); len(content) < 4 || sum.Masked() != binary.LittleEndian.Uint32(content) {
		return 0, false
	}
	text := string(content[4:])
	for i, length := range lengths {
		if length > uint64(len(text)) {
			return 0, false
		}
		dst[i], text = text[:length], text[length:]
	}
	return sum.Add(content), true
}

func encodeStrings(values []string) (content []byte, sum crc.Sum) {
	var fixed []byte
	for _, value := range values {
		content, fixed = binary.AppendUvarint(content, uint64(len(value))), appendFixedLength(fixed, uint64(len(value)))
	}
	start, sum := len(content), crc.Of(fixed)
	content = binary.LittleEndian.AppendUint32(content, sum.Masked())
	for _, value := range values {
		content = append(content, value...)
	}
	return content, sum.Add(content[start:])
}
