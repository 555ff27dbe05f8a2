package vfs

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

func isSeparator(r rune) bool { return r == '/' || r == os.PathSeparator }

// Join adds names to a folder's. Unlike path.Join it leaves the folder as it is written.
func Join(dir string, names ...string) string {
	rest := strings.Join(names, "/")
	if dir == "" || dir == "." {
		return rest
	}
	scheme, dir := cutScheme(dir)
	if dir == "" {
		return scheme + rest
	}
	return scheme + strings.TrimRightFunc(dir, isSeparator) + "/" + rest
}

// Split returns the folder that holds a file, which is "." for a bare name, and the file's name in it.
func Split(name string) (dir, base string) {
	scheme, name := cutScheme(name)
	switch i := strings.LastIndexFunc(name, isSeparator); i {
	case -1:
		return cmp.Or(scheme, "."), name
	case 0:
		return scheme + name[:1], name[1:]
	default:
		return scheme + name[:i], name[i+1:]
	}
}

// maxNameBytes is above what any file system allows a path.
const maxNameBytes = 1 << 15

// CheckName refuses a name that no file can have for its length.
func CheckName(name string) error {
	if len(name) > maxNameBytes {
		return status.Invalidf("the name %.100q is longer than %d bytes", name, maxNameBytes)
	}
	return nil
}

// Glob returns the names that match a pattern of path.Match, sorted.
func Glob(files FS, pattern string) ([]string, error) {
	if system, ok := files.(System); ok {
		if matches, err := system.glob(pattern); !errors.Is(err, errors.ErrUnsupported) {
			slices.Sort(matches)
			return matches, err
		}
	}
	return globByListing(files, pattern)
}

func globByListing(files FS, pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, "*?[") {
		if _, err := files.Stat(pattern); err != nil {
			return nil, onlyRefusal(err)
		}
		return []string{pattern}, nil
	}
	if err := CheckName(pattern); err != nil { // each folder in it is one call deeper
		return nil, err
	}
	dirPattern, basePattern := Split(pattern)
	if _, err := path.Match(basePattern, ""); err != nil {
		return nil, status.Invalidf("pattern %q: %w", pattern, err)
	}
	dirs, err := globByListing(files, dirPattern)
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, dir := range dirs {
		names, err := files.List(dir) // what cannot be listed holds no match
		if isOutage(err) {
			return nil, err
		}
		const nameBytes = 128 // links that lead in a circle multiply the matches
		if err := limits.Reserve(len(names) * (nameBytes + len(dir))); err != nil {
			return nil, err
		}
		for _, name := range names {
			if matched, _ := path.Match(basePattern, name); matched {
				matches = append(matches, Join(dir, name))
			}
		}
	}
	slices.Sort(matches)
	return matches, nil
}

// isOutage tells a file system that gave no answer from one that said no.
func isOutage(err error) bool {
	return errors.Is(err, status.Unavailable) || errors.Is(err, status.Unimplemented)
}

func onlyRefusal(err error) error {
	if errors.Is(err, fs.ErrPermission) || isOutage(err) {
		return err
	}
	return nil
}
