package kernel

import (
	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Block is the memory for the contexts of a plan, which every run writes. They lie together,
// and apart from what other cores are reading.
type Block struct {
	contexts []Context
	tensors  []*tensor.Tensor
	slots    []slot
}

// NewBlock returns room for so many nodes, with so many inputs and outputs between them.
func NewBlock(nodes, inputs, outputs int) *Block {
	return &Block{cpu.Apart[Context](nodes), cpu.Apart[*tensor.Tensor](inputs + outputs), cpu.Apart[slot](outputs)}
}

// NewContext is the function NewContext, in the block's memory.
func (b *Block) NewContext(n *Node, impl Impl) *Context {
	c := &cut(&b.contexts, 1)[0]
	c.init(n, impl, cut(&b.tensors, len(n.InTypes)+len(n.OutTypes)), cut(&b.slots, len(n.OutTypes)))
	return c
}

func cut[T any](from *[]T, n int) []T {
	first := (*from)[:n:n]
	*from = (*from)[n:]
	return first
}
