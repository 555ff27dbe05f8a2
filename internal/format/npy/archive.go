package npy

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// maxDeflateRatio is the most that DEFLATE can shrink data by.
const maxDeflateRatio = 1032

// DecodeArchive parses a .npz file, compressed or not, and returns its arrays by name.
func DecodeArchive(data []byte) (map[string]*tensor.Tensor, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, status.Invalidf("not a whole .npz file: %w", err)
	}
	// One budget for all members, since they may overlap in the file.
	budget := min(uint64(len(data))*maxDeflateRatio, uint64(tensor.MaxBytes()))
	arrays := make(map[string]*tensor.Tensor)
	for _, member := range archive.File {
		name, ok := strings.CutSuffix(member.Name, ".npy")
		if !ok || strings.HasPrefix(name, "__MACOSX/") {
			continue
		}
		if member.UncompressedSize64 > budget {
			return nil, status.Errorf(status.ResourceExhausted,
				"array %q claims %d bytes, more than the archive or memory can hold", name, member.UncompressedSize64)
		}
		budget -= member.UncompressedSize64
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
	data, err := io.ReadAll(r) // stops at the stated size, and checks the checksum
	if err != nil {
		return nil, status.Errorf(status.DataLoss, "%w", err)
	}
	return Decode(data)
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
