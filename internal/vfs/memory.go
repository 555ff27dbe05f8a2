package vfs

import (
	"bytes"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

// memory is the driver of ram://. As in TensorFlow, a file's folders need not be made first.
type memory struct {
	mu   sync.Mutex
	root node
}

type node struct {
	file     bool
	content  []byte // only ever appended to, so readers share it
	entries  map[string]*node
	modified time.Time
}

func steps(name string) []string {
	_, rest := cutScheme(name)
	return strings.FieldsFunc(rest, func(r rune) bool { return r == '/' })
}

func (n *node) put(name string, entry *node) {
	if n.entries == nil {
		n.entries = map[string]*node{}
	}
	n.entries[name] = entry
}

// locate returns what a name leads to, if anything, and the folder that holds it, which the root lacks.
// With build it makes the folders on the way.
func (m *memory) locate(name string, build bool) (found, parent *node, base string, err error) {
	found = &m.root
	for _, step := range steps(name) {
		if found == nil && build {
			found = &node{modified: time.Now()}
			parent.put(base, found)
		}
		switch {
		case found == nil:
			return nil, nil, "", fs.ErrNotExist
		case found.file:
			return nil, nil, "", ErrNotFolder
		}
		found, parent, base = found.entries[step], found, step
	}
	return found, parent, base, nil
}

// look returns a copy of a node.
func (m *memory) look(name string) (node, error) {
	found, _, _, err := m.locate(name, false)
	if err == nil && found == nil {
		err = fs.ErrNotExist
	}
	if err != nil {
		return node{}, err
	}
	return *found, nil
}

func (m *memory) Open(name string) (io.ReaderAt, int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.look(name)
	if err == nil && !n.file {
		err = ErrIsFolder
	}
	return bytes.NewReader(n.content), int64(len(n.content)), err
}

func (m *memory) Stat(name string) (fs.FileInfo, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.look(name)
	if err != nil {
		return nil, err
	}
	return Describe(name, int64(len(n.content)), n.modified, !n.file), nil
}

func (m *memory) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	n, err := m.look(dir)
	if n.file {
		err = ErrNotFolder
	}
	return slices.Sorted(maps.Keys(n.entries)), err
}

func (m *memory) Create(name string) (io.WriteCloser, error) { return m.write(name, false) }
func (m *memory) Append(name string) (io.WriteCloser, error) { return m.write(name, true) }

func (m *memory) write(name string, keep bool) (io.WriteCloser, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, parent, base, err := m.locate(name, true)
	switch {
	case err != nil:
		return nil, err
	case found != nil && !found.file:
		return nil, ErrIsFolder
	case found == nil || !keep:
		found = &node{file: true, modified: time.Now()}
		parent.put(base, found)
	}
	return &memoryWriter{m, found}, nil
}

type memoryWriter struct {
	files *memory
	node  *node // nil once closed
}

func (w *memoryWriter) Write(p []byte) (int, error) {
	w.files.mu.Lock()
	defer w.files.mu.Unlock()
	if w.node == nil {
		return 0, fs.ErrClosed
	}
	if content := w.node.content; len(p) > cap(content)-len(content) {
		size := len(content) + max(len(p), len(content))
		if err := limits.Reserve(size); err != nil {
			return 0, err
		}
		w.node.content = append(make([]byte, 0, size), content...)
	}
	w.node.content, w.node.modified = append(w.node.content, p...), time.Now()
	return len(p), nil
}

func (w *memoryWriter) Close() error {
	w.files.mu.Lock()
	defer w.files.mu.Unlock()
	w.node = nil
	return nil
}

func (m *memory) Mkdir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, parent, base, err := m.locate(dir, true)
	if found != nil {
		return fs.ErrExist
	} else if err == nil {
		parent.put(base, &node{modified: time.Now()})
	}
	return err
}

// entry is locate for something that is to leave its folder.
func (m *memory) entry(name string) (found, parent *node, base string, err error) {
	switch found, parent, base, err = m.locate(name, false); {
	case err == nil && found == nil:
		err = fs.ErrNotExist
	case err == nil && parent == nil:
		err = Failure(status.FailedPrecondition, "the root is permanent")
	}
	return found, parent, base, err
}

func (m *memory) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, parent, base, err := m.entry(name)
	if err != nil {
		return err
	}
	if len(found.entries) > 0 {
		return ErrNotEmpty
	}
	delete(parent.entries, base)
	return nil
}

func (m *memory) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	moved, oldParent, oldBase, err := m.entry(from)
	if err != nil {
		return err
	}
	if source, target := steps(from), steps(to); len(target) > len(source) && slices.Equal(source, target[:len(source)]) {
		return status.Invalidf("cannot move it into itself")
	}
	replaced, parent, base, err := m.locate(to, true)
	switch {
	case err != nil || replaced == moved:
		return err
	case replaced != nil && (!replaced.file || !moved.file):
		return Failure(status.AlreadyExists, to+" is in the way")
	}
	delete(oldParent.entries, oldBase)
	parent.put(base, moved)
	return nil
}

// NewMemory returns an empty file system that lies in memory.
func NewMemory() FS { return mount{new(memory)} }
