package vfs

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
)

// Native is what a file system may offer beyond FS, to replace several files at once cheaply and durably.
// Each method may fail with errors.ErrUnsupported.
type Native interface {
	// Link gives a file a second name, which must be free.
	Link(from, to string) error
	// Exchange swaps two folders in one step.
	Exchange(a, b string) error
	// SyncFolder returns once the names in a folder are on stable storage.
	SyncFolder(dir string) error
}

// Link implements Native.
func (Local) Link(from, to string) error { return os.Link(from, to) }

// Exchange implements Native.
func (Local) Exchange(a, b string) error { return exchange(a, b) }

// SyncFolder implements Native.
func (Local) SyncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Barrier keeps the renames in a folder so far ahead of later ones through a loss of power, where that can be done.
func Barrier(files FS, dir string) {
	if native, ok := files.(Native); ok {
		_ = native.SyncFolder(dir) // many file systems cannot, and order their renames anyway
	}
}

const temporaryMark = ".tempstate"

// IsTemporary reports whether a name came from TemporaryName.
func IsTemporary(name string) bool { return strings.Contains(name, temporaryMark) }

// TemporaryName returns an unused name beside the given one.
func TemporaryName(name string) string {
	return name + temporaryMark + strconv.FormatUint(rand.Uint64(), 10)
}

// Temporary returns the name that the draft has until it is committed.
func (d *Draft) Temporary() string { return d.temporary }

// Duplicate gives to the content of from, which nobody may change afterwards, all at once or not at all.
func Duplicate(files FS, from, to string) error {
	if native, ok := files.(Native); ok {
		if draft := (&Draft{files, to, TemporaryName(to)}); native.Link(from, draft.temporary) == nil {
			return draft.Commit()
		}
	}
	source, err := files.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	draft, err := WriteDraft(files, to, func(w io.Writer) error {
		_, err := io.Copy(w, io.NewSectionReader(source, 0, source.Size()))
		return err
	})
	if err != nil {
		return err
	}
	return draft.Commit()
}

// RemoveAll removes a file, or a folder with all in it, as far as it can. It follows no links.
func RemoveAll(files FS, name string) {
	if !errors.Is(files.Remove(name), fs.ErrExist) { // which is to say, not empty
		return
	}
	names, _ := files.List(name)
	for _, inner := range names {
		RemoveAll(files, Join(name, inner))
	}
	_ = files.Remove(name)
}

// SetAside returns the name under which ReplaceFolder keeps a folder for the moment between its two renames.
func SetAside(dir string) string { return dir + ".replaced" }

// ReplaceFolder puts the folder draft in the place of dir, and returns where the old one now is.
// On an error dir is as it was. Where folders cannot be exchanged, an interruption may leave it at SetAside(dir).
func ReplaceFolder(files FS, draft, dir string) (old string, err error) {
	if native, ok := files.(Native); ok {
		if err := native.Exchange(draft, dir); !errors.Is(err, errors.ErrUnsupported) {
			return draft, err
		}
	}
	old = SetAside(dir)
	RemoveAll(files, old)
	if err := files.Rename(dir, old); err != nil {
		return "", err
	}
	if err := files.Rename(draft, dir); err != nil {
		return "", errors.Join(err, files.Rename(old, dir))
	}
	return old, nil
}
