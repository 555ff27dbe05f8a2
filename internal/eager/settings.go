package eager

import (
	"maps"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/pb"
)

// Threads returns the cap on the threads of one op, or zero if there is none.
func (c *Context) Threads() int { return c.threads }

// Library returns the registered functions, sorted by name. The caller must not change them.
func (c *Context) Library() []*pb.FunctionDef {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var defs []*pb.FunctionDef
	for _, name := range slices.Sorted(maps.Keys(c.functions)) {
		defs = append(defs, c.functions[name].def)
	}
	return defs
}

// AsCPU returns the number and full name of the CPU that stands for n, which may be partial.
func (n DeviceName) AsCPU() (index int, name string) {
	if n[typePart] != host.Type {
		n[typePart], n[indexPart] = "", ""
	}
	first, _ := ParseDeviceName(host.Name)
	for part := range n {
		if n[part] == "" {
			n[part] = first[part]
		}
	}
	index, _ = strconv.Atoi(n[indexPart]) // parsing has checked it
	return index, n.String()
}
