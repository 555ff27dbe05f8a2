package parsing

import (
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// form is how a feature is laid out in tensors.
type form int

const (
	sparse form = iota
	dense
	ragged
)

// feature is one thing that a node extracts from examples.
// The six ops differ in where they keep these facts, and little else.
type feature struct {
	form   form
	isList bool // a feature list of a SequenceExample
	// values is the output of values. The others depend on the form, and are negative if absent.
	values, indices, denseShape, lengths, rowSplits, stepSplits int

	// The key is element keyIndex of input keyInput or, if that is negative, key.
	keyInput, keyIndex int
	key                string

	// The rest is for dense features.
	position int          // among those of its map
	block    tensor.Shape // of an example's value or, if there are any number of them, of each
	repeated bool         // whether there are any number
	fallback int          // the input of the default value
}

func isSequence(n *kernel.Node) bool { return strings.Contains(n.Op, "Sequence") }

// featuresOf lists a node's features, having checked that its attributes agree on them.
func featuresOf(n *kernel.Node) (features []feature, err error) {
	prefixes := []string{""}
	if isSequence(n) {
		prefixes = []string{"context_", "feature_list_"}
	}
	for i, prefix := range prefixes {
		for f, name := range []string{sparse: "sparse_", dense: "dense_", ragged: "ragged_"} {
			group, err := featureGroup(n, prefix+name, form(f), i == 1)
			if err != nil {
				return nil, err
			}
			features = append(features, group...)
		}
	}
	return features, nil
}

// featureGroup lists the features whose arguments and attributes start with prefix.
func featureGroup(n *kernel.Node, prefix string, f form, isList bool) ([]feature, error) {
	first, end := n.OutputRange(prefix + "values")
	group := make([]feature, end-first)
	var err error
	agree := func(name string, count int) {
		if count != len(group) {
			err = status.Invalidf("there are %d of %s%s, but %d of %svalues", count, prefix, name, len(group), prefix)
		}
	}
	outputs := func(name string) int {
		start, end := n.OutputRange(prefix + name)
		if start < 0 {
			return -len(group)
		}
		agree(name, end-start)
		return start
	}
	indices, shapes, lengths := outputs("indices"), outputs("shapes"), outputs("lengths")
	rowSplits, stepSplits := max(outputs("row_splits"), outputs("inner_splits")), outputs("outer_splits")
	keys, blocks := n.Attr.Strings(prefix+"keys"), n.Attr.Shapes(prefix+"shapes")
	keyInput, keyEnd := n.InputRange(prefix + "keys")
	if keyInput < 0 {
		agree("keys", len(keys))
	} else if !hasKeyVectors(n) {
		agree("keys", keyEnd-keyInput)
	}
	if f == dense {
		agree("shapes", len(blocks))
	}
	fallback, _ := n.InputRange(prefix + "defaults")
	for i := 0; i < len(group) && err == nil; i++ {
		group[i] = feature{
			form: f, isList: isList, values: first + i, indices: indices + i, denseShape: shapes + i, lengths: lengths + i,
			rowSplits: rowSplits + i, stepSplits: stepSplits + i, keyInput: keyInput, position: i, fallback: fallback + i,
		}
		switch {
		case keyInput < 0:
			group[i].key = keys[i]
		case hasKeyVectors(n):
			group[i].keyIndex = i
		default:
			group[i].keyInput += i
		}
		if f == dense {
			err = group[i].setBlock(blocks[i], !isSequence(n))
		}
	}
	return group, err
}

// hasKeyVectors reports whether the op takes each group's keys as one tensor.
func hasKeyVectors(n *kernel.Node) bool { return strings.HasSuffix(n.Op, "V2") }

func (f *feature) setBlock(shape tensor.Partial, mayRepeat bool) error {
	f.block, f.repeated = shape.Dims, f.isList
	if mayRepeat && len(f.block) > 0 && f.block[0] < 0 {
		f.block, f.repeated = f.block[1:], true
	}
	if !shape.Ranked || f.block.Len() < 0 {
		return status.Invalidf("dense feature %d has shape %v, which is unknown or too large", f.position, shape)
	}
	return nil
}

// batchShape returns the shape of the examples: a scalar or a vector.
func batchShape(s *kernel.Shapes) (batch tensor.Shape, ranked bool) {
	switch {
	case strings.Contains(s.Op, "Single"):
		return s.Rank(0, 0), true
	case !hasKeyVectors(s.Node):
		return s.Rank(0, 1), true
	}
	if batch, ranked = s.In(0); len(batch) > 1 {
		s.Fail("the examples must be a scalar or a vector, but have shape %v", batch)
	}
	return batch, ranked
}

func exampleShape(s *kernel.Shapes) {
	features, err := featuresOf(s.Node)
	batch, ranked := batchShape(s)
	if !s.Check(err) {
		return
	}
	checkCounts(s, batch, ranked)
	for i := range features {
		f := &features[i]
		if f.form != dense {
			s.Set(f.values, tensor.Unknown)
		} else if !f.isList {
			f.checkDefault(s)
		}
		if ranked {
			f.setShapes(s, batch)
		}
	}
}

// checkCounts checks the sizes of the inputs that hold keys, names and flags.
func checkCounts(s *kernel.Shapes, batch tensor.Shape, ranked bool) {
	for _, arg := range s.Def.GetInputArg() {
		start, end := s.InputRange(arg.Name)
		prefix, isKeys := strings.CutSuffix(arg.Name, "keys")
		prefix, isFlags := strings.CutSuffix(prefix, "missing_assumed_empty")
		for i := start; i < end; i++ {
			dims, known := s.In(i)
			count := dims.Len()
			switch {
			case !known || count < 0:
			case (isKeys || isFlags) && hasKeyVectors(s.Node):
				if first, last := s.OutputRange(prefix + "values"); count != last-first {
					s.Fail("%s must have %d elements, but has %d", arg.Name, last-first, count)
				}
			case isKeys:
				s.Scalars(i)
			case (arg.Name == "names" || arg.Name == "debug_name") && count > 0 && ranked && !dims.Compatible(batch):
				s.Fail("%s must be empty or have the examples' shape %v, but has shape %v", arg.Name, batch, dims)
			}
		}
	}
}

func (f *feature) checkDefault(s *kernel.Shapes) {
	switch given := s.Partial(f.fallback); {
	case !given.Known():
	case f.repeated && given.Dims.Len() != 1:
		s.Fail("dense feature %d has a variable length, so its default must be one padding value, not shape %v", f.position, given)
	case !f.repeated && given.Dims.Len() > 0 && !given.Dims.Equal(f.block):
		s.Fail("dense feature %d has shape %v, but its default has shape %v", f.position, f.block, given)
	}
}

func (f *feature) setShapes(s *kernel.Shapes, batch tensor.Shape) {
	switch f.form {
	case sparse:
		s.Set(f.indices, tensor.Unknown, f.sparseRank(batch))
		s.Set(f.denseShape, f.sparseRank(batch))
	case dense:
		s.Set(f.values, f.denseDims(nil, batch, tensor.Unknown)...)
		if f.lengths >= 0 {
			s.Set(f.lengths, batch...)
		}
	case ragged:
		outer := f.rowSplits
		if f.isList {
			outer = f.stepSplits
			s.Set(f.rowSplits, tensor.Unknown)
		}
		s.Set(outer, tensor.AddDims(batch.Len(), 1))
		if omitsSplits(s.Node, batch) {
			s.Set(outer, 0)
		}
	}
}

// omitsSplits reports whether ragged features have empty splits, as those of a lone Example do.
func omitsSplits(n *kernel.Node, batch tensor.Shape) bool { return len(batch) == 0 && !isSequence(n) }

func (f *feature) sparseRank(batch tensor.Shape) int {
	if f.isList {
		return len(batch) + 2
	}
	return len(batch) + 1
}

// denseDims appends the shape of a dense feature with at most so many blocks in an example.
func (f *feature) denseDims(dims, batch tensor.Shape, blocks int) tensor.Shape {
	if dims = append(dims, batch...); f.repeated {
		dims = append(dims, blocks)
	}
	return append(dims, f.block...)
}
