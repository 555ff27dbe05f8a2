// Package devicename reads the full and partial names by which graphs ask for devices.
package devicename

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
)

// Name is the job, replica, task, type and index of a device. An empty part admits any.
type Name [5]string

// The parts of a name.
const (
	Job = iota
	Replica
	Task
	Type
	Index
)

var taskParts = [...]string{Job: "job", Replica: "replica", Task: "task"}

// Parse reads a full or partial name in any of TensorFlow's spellings.
func Parse(name string) (Name, error) {
	var parsed Name
	for piece := range strings.SplitSeq(name, "/") {
		if piece != "" && !parsed.set(piece, piece == name) {
			return parsed, status.Invalidf("%q is not a device name", name)
		}
	}
	return parsed, nil
}

// set reads what lies between two slashes. A piece that is the whole name may be any type and index.
func (n *Name) set(piece string, whole bool) bool {
	key, value, _ := strings.Cut(piece, ":")
	for part, label := range taskParts {
		if key == label {
			return n.setPart(part, value)
		}
	}
	upper := strings.ToUpper(key)
	switch {
	case key == "device":
		var indexed bool
		if key, value, indexed = strings.Cut(value, ":"); !indexed {
			value = "*"
		}
	case upper == "CPU" || upper == "GPU":
		key = upper
	case !whole:
		return false
	}
	return n.setPart(Type, key) && n.setPart(Index, value)
}

func (n *Name) setPart(part int, value string) bool {
	switch {
	case value == "*":
		n[part] = ""
		return true
	case part == Job || part == Type:
		n[part] = value
		return value != ""
	}
	number, err := strconv.ParseUint(value, 10, 31)
	n[part] = strconv.FormatUint(number, 10)
	return err == nil
}

// Admits reports whether a full name is one of those that n stands for.
func (n Name) Admits(full Name) bool {
	for part, want := range n {
		if want != "" && want != full[part] {
			return false
		}
	}
	return true
}

// Merge fills n's empty parts from other, and reports whether the two agree on the rest.
func (n Name) Merge(other Name) (merged Name, agree bool) {
	for part := range n {
		merged[part] = cmp.Or(n[part], other[part])
	}
	return merged, other.Admits(merged)
}

// TaskOnly returns n without its type and index.
func (n Name) TaskOnly() Name {
	n[Type], n[Index] = "", ""
	return n
}

// String spells the name as TensorFlow does.
func (n Name) String() string {
	var name string
	for part, label := range taskParts {
		if n[part] != "" {
			name += "/" + label + ":" + n[part]
		}
	}
	if n[Type] != "" {
		name += "/device:" + n[Type] + ":" + cmp.Or(n[Index], "*")
	}
	return name
}
