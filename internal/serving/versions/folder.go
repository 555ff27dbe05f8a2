package versions

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/serving/infer"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// discover lists the numbered folders at a base path, highest first.
// A path that has none, but is itself a SavedModel or a frozen graph, is version 1.
func discover(model, base string) ([]infer.Source, error) {
	itself := []infer.Source{{Name: model, Version: 1, Path: base}}
	names, err := vfs.System{}.List(base)
	if err != nil {
		if info, statErr := (vfs.System{}).Stat(base); statErr == nil && !info.IsDir() {
			return itself, nil
		}
		return nil, fmt.Errorf("%w: %w", ErrNotYet, err)
	}
	var found []infer.Source
	for _, name := range names {
		if number, err := strconv.ParseUint(name, 10, 63); err == nil {
			found = append(found, infer.Source{Name: model, Version: int64(number), Path: vfs.Join(base, name)})
		}
	}
	switch {
	case len(found) > 0:
		slices.SortStableFunc(found, func(a, b infer.Source) int { return cmp.Compare(b.Version, a.Version) })
		return slices.CompactFunc(found, func(a, b infer.Source) bool { return a.Version == b.Version }), nil
	case slices.Contains(names, "saved_model.pb") || slices.Contains(names, "saved_model.pbtxt"):
		return itself, nil
	}
	return nil, status.Errorf(status.NotFound, "%w: %s holds neither a SavedModel nor numbered folders", ErrNotYet, base)
}

// fingerprint is a hash of the names, sizes and times of the files at a path.
type fingerprint [sha256.Size]byte

func fingerprintOf(path string) fingerprint {
	hash, left := sha256.New(), 10_000 // a bound, since links can make a tree endless
	describeTree(hash, path, &left)
	return fingerprint(hash.Sum(nil))
}

func describeTree(w io.Writer, path string, left *int) {
	info, err := vfs.System{}.Stat(path)
	if *left--; err != nil {
		return
	}
	if !info.IsDir() {
		fmt.Fprintln(w, strconv.Quote(path), info.Size(), info.ModTime().UnixNano())
		return
	}
	names, _ := vfs.System{}.List(path) // loading will say what is wrong
	for i := 0; i < len(names) && *left > 0; i++ {
		describeTree(w, vfs.Join(path, names[i]), left)
	}
}
