package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
)

func isSeparator(r rune) bool { return r == '/' || r == os.PathSeparator }

// Join adds names to a folder's. Unlike path.Join it leaves the folder as it is written.
func Join(dir string, names ...string) string {
	rest := strings.Join(names, "/")
	if dir == "" || dir == "." {
		return rest
	}
	return strings.TrimRightFunc(dir, isSeparator) + "/" + rest
}

// Split returns the folder that holds a file, which is "." for a bare name, and the file's name in it.
func Split(name string) (dir, base string) {
	switch i := strings.LastIndexFunc(name, isSeparator); i {
	case -1:
		return ".", name
	case 0:
		return name[:1], name[1:]
	default:
		return name[:i], name[i+1:]
	}
}

// Glob returns the names that match a pattern of path.Match, sorted.
func Glob(files FS, pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, "*?[") {
		if _, err := files.Stat(pattern); err != nil {
			return nil, onlyRefusal(err)
		}
		return []string{pattern}, nil
	}
	dirPattern, basePattern := Split(pattern)
	if _, err := path.Match(basePattern, ""); err != nil {
		return nil, status.Invalidf("pattern %q: %w", pattern, err)
	}
	dirs, err := Glob(files, dirPattern)
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, dir := range dirs {
		names, _ := files.List(dir) // what cannot be listed holds no match
		for _, name := range names {
			if matched, _ := path.Match(basePattern, name); matched {
				matches = append(matches, Join(dir, name))
			}
		}
	}
	slices.Sort(matches)
	return matches, nil
}

func onlyRefusal(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}
