package eager

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
)

// DeviceName is the job, replica, task, type and index of a device. An empty part admits any.
type DeviceName [5]string

const (
	jobPart = iota
	replicaPart
	taskPart
	typePart
	indexPart
)

var taskParts = [...]string{jobPart: "job", replicaPart: "replica", taskPart: "task"}

// ParseDeviceName reads a full or partial name in any of TensorFlow's spellings.
func ParseDeviceName(name string) (DeviceName, error) {
	var parsed DeviceName
	for piece := range strings.SplitSeq(name, "/") {
		if piece != "" && !parsed.set(piece, piece == name) {
			return parsed, status.Invalidf("%q is not a device name", name)
		}
	}
	return parsed, nil
}

// set reads what lies between two slashes. A piece that is the whole name may be any type and index.
func (n *DeviceName) set(piece string, whole bool) bool {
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
	return n.setPart(typePart, key) && n.setPart(indexPart, value)
}

func (n *DeviceName) setPart(part int, value string) bool {
	switch {
	case value == "*":
		n[part] = ""
		return true
	case part == jobPart || part == typePart:
		n[part] = value
		return value != ""
	}
	number, err := strconv.ParseUint(value, 10, 31)
	n[part] = strconv.FormatUint(number, 10)
	return err == nil
}

func (n DeviceName) admits(full DeviceName) bool {
	for part, want := range n {
		if want != "" && want != full[part] {
			return false
		}
	}
	return true
}

// String spells the name as TensorFlow does.
func (n DeviceName) String() string {
	var name string
	for part, label := range taskParts {
		if n[part] != "" {
			name += "/" + label + ":" + n[part]
		}
	}
	if n[typePart] != "" {
		name += "/device:" + n[typePart] + ":" + cmp.Or(n[indexPart], "*")
	}
	return name
}
