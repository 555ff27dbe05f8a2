package list

// fanout makes a node one cache line.
const fanout = 7

// tree is a sparse, persistent array: a change copies one path and shares the rest.
// The root holds item 0, and the later items are dealt to the children in turn. Nil is empty.
type tree[T any] struct {
	item     *T
	children [fanout]*tree[T]
}

func (t *tree[T]) at(i int) *T {
	for ; t != nil; t, i = t.children[(i-1)%fanout], (i-1)/fanout {
		if i == 0 {
			return t.item
		}
	}
	return nil
}

func (t *tree[T]) with(i int, item *T) *tree[T] {
	changed := new(tree[T])
	if t != nil {
		*changed = *t
	}
	if i == 0 {
		changed.item = item
	} else {
		child := &changed.children[(i-1)%fanout]
		*child = (*child).with((i-1)/fanout, item)
	}
	return changed
}

func (t *tree[T]) nodes() int {
	if t == nil {
		return 0
	}
	count := 1
	for _, child := range t.children {
		count += child.nodes()
	}
	return count
}

// truncated drops the items from count on.
func (t *tree[T]) truncated(count int) *tree[T] {
	if t == nil || count == 0 {
		return nil
	}
	kept := &tree[T]{item: t.item}
	for k, child := range t.children {
		kept.children[k] = child.truncated((count - 2 - k + fanout) / fanout)
	}
	return kept
}

// walk visits the items that are present, in no useful order, while visit returns true.
// Item i of t is reported as first + i*step.
func (t *tree[T]) walk(first, step int, visit func(i int, item *T) bool) bool {
	if t == nil {
		return true
	}
	if t.item != nil && !visit(first, t.item) {
		return false
	}
	for k, child := range t.children {
		if !child.walk(first+(k+1)*step, step*fanout, visit) {
			return false
		}
	}
	return true
}
