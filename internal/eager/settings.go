package eager

import (
	"maps"
	"slices"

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
