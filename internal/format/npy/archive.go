package npy

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxDeflateRatio is the most that DEFLATE can shrink data by.
const maxDeflateRatio = 1032

// DecodeArchive parses a .npz file, compressed or not, and returns its arrays by name.
func DecodeArchive(data []byte, bounds limits.Set) (map[string]*tensor.Tensor, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, status.Invalidf("not a whole .npz file: %w", err)
	}
	// One total for all members, since they may overlap in the file.
	total := 0
	arrays := make(map[string]*tensor.Tensor)
	for _, member := range archive.File {
		name, ok := strings.CutSuffix(member.Name, ".npy")
		if !ok || strings.HasPrefix(name, "__MACOSX/") {
			continue
		}
		if total = tensor.AddDims(total, tensor.ToInt(member.UncompressedSize64)); total < 0 || total/maxDeflateRatio > len(data) {
			return nil, status.Errorf(status.ResourceExhausted, "array %q claims %d bytes, more than the archive can hold", name, member.UncompressedSize64)
		}
		if err := bounds.Check(limits.Decompressed, total, "the size of the arrays"); err != nil {
			return nil, err
		}
		if arrays[name], err = decodeMember(member); err != nil {
			return nil, fmt.Errorf("array %q: %w", name, err)
		}
	}
	return arrays, nil
}

func decodeMember(member *zip.File) (*tensor.Tensor, error) {
	r, err := member.Open()
	if err != nil {
		return nil, status.Invalidf("%w", err)
	}
	defer r.Close()
	size := int(member.UncompressedSize64)
	if err := limits.Reserve(size); err != nil {
		return nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := data.ReadFrom(r); err != nil { // stops at the stated size, and checks the checksum
		return nil, status.Errorf(status.DataLoss, "%w", err)
	}
	return Decode(data.Bytes())
}

// EncodeArchive writes arrays as an uncompressed .npz file.
func EncodeArchive(w io.Writer, arrays map[string]*tensor.Tensor) error {
	archive := zip.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(arrays)) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name + ".npy", Method: zip.Store})
		if err != nil {
			return err
		}
		if err := Encode(member, arrays[name]); err != nil {
			return fmt.Errorf("array %q: %w", name, err)
		}
	}
	return archive.Close()
}
