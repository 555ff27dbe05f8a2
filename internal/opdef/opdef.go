// Package opdef holds the signatures of TensorFlow's ops and checks nodes against them.
package opdef

import (
	_ "embed"
	"slices"
	"sort"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
)

// opList is an OpList sorted by name, written by scripts/dump_ops.py.
//
//go:embed ops.pb
var opList []byte

// entry is one op of the list, decoded on first use: a model needs a few dozen of them.
type entry struct {
	name    []byte
	encoded []byte
	once    sync.Once
	def     *pb.OpDef
}

var index = sync.OnceValue(func() []entry {
	entries := make([]entry, 0, 2048)
	for rest := opList; len(rest) > 0; {
		// Each op is field 1 of the list, and starts with its name, also field 1: both tags are one byte.
		encoded, width := protowire.ConsumeBytes(rest[1:])
		name, _ := protowire.ConsumeBytes(encoded[1:])
		entries = append(entries, entry{name: name, encoded: encoded})
		rest = rest[1+width:]
	}
	return entries
})

// Lookup returns the signature of an op, TensorFlow's or a registered one, or nil.
// The caller must not change it.
func Lookup(name string) *pb.OpDef {
	entries := index()
	i := sort.Search(len(entries), func(i int) bool { return string(entries[i].name) >= name })
	if i == len(entries) || string(entries[i].name) != name {
		return lookupRegistered(name)
	}
	e := &entries[i]
	e.once.Do(func() {
		if def := new(pb.OpDef); proto.Unmarshal(e.encoded, def) == nil {
			e.def = def
		}
	})
	return e.def
}

// Names returns the name of every op, sorted.
func Names() []string {
	entries := index()
	names := make([]string, len(entries))
	for i := range entries {
		names[i] = string(entries[i].name)
	}
	registered.Range(func(name, _ any) bool {
		names = append(names, name.(string))
		return true
	})
	slices.Sort(names)
	return names
}
