package eager

import (
	"strconv"

	"github.com/runnel-ml/runnel/internal/graph/devicename"
)

// DeviceName is the job, replica, task, type and index of a device. An empty part admits any.
type DeviceName devicename.Name

// ParseDeviceName reads a full or partial name in any of TensorFlow's spellings.
func ParseDeviceName(name string) (DeviceName, error) {
	parsed, err := devicename.Parse(name)
	return DeviceName(parsed), err
}

// String spells the name as TensorFlow does.
func (n DeviceName) String() string { return devicename.Name(n).String() }

// AsCPU returns the number and full name of the CPU that stands for n, which may be partial.
func (n DeviceName) AsCPU() (index int, name string) {
	if n[devicename.Type] != host.Type {
		n[devicename.Type], n[devicename.Index] = "", ""
	}
	first, _ := ParseDeviceName(host.Name)
	for part := range n {
		if n[part] == "" {
			n[part] = first[part]
		}
	}
	index, _ = strconv.Atoi(n[devicename.Index]) // parsing has checked it
	return index, n.String()
}
