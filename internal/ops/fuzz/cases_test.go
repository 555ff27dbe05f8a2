package fuzz

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/optest/mutate"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// trial is one run of an op. Where the op takes a variable, the input is the variable's value.
type trial struct {
	def    *pb.OpDef
	attrs  map[string]*pb.AttrValue
	node   *kernel.Node
	inputs []*tensor.Tensor
}

func (t trial) String() string {
	var text strings.Builder
	text.WriteString(t.def.Name)
	for _, name := range slices.Sorted(maps.Keys(t.attrs)) {
		fmt.Fprintf(&text, " %s={%.200v}", name, t.attrs[name].String())
	}
	for _, input := range t.inputs[:min(len(t.inputs), 16)] {
		fmt.Fprintf(&text, "\n\t%.200v", input.String())
	}
	return text.String()
}

func (t trial) clone() trial {
	t.attrs, t.inputs = maps.Clone(t.attrs), slices.Clone(t.inputs)
	return t
}

// fresh makes a trial from nothing but the signature.
func (w *world) fresh(def *pb.OpDef) (trial, bool) {
	t := trial{def: def, attrs: map[string]*pb.AttrValue{}}
	for _, attr := range def.Attr {
		if value := w.Attr(attr); value != nil && (attr.DefaultValue == nil || w.OneIn(4)) {
			t.attrs[attr.Name] = value
		}
	}
	return t, w.bind(&t)
}

// bind gives a trial the inputs that its attributes call for, and keeps those that still suit.
func (w *world) bind(t *trial) bool {
	const mostTensors = 300
	n, err := opdef.Bind(t.def, t.def.Name, t.attrs)
	if err != nil || len(n.InTypes)+len(n.OutTypes) > mostTensors {
		return false
	}
	old, common := t.inputs, w.Shape()
	t.node, t.inputs = n, make([]*tensor.Tensor, len(n.InTypes))
	for i := range t.inputs {
		dtype, shape := w.valueType(n, i), mutate.Pick(w.Source, common, common, tensor.Shape{}, w.Shape())
		switch {
		case i < len(old) && old[i].DType() == dtype:
			t.inputs[i] = old[i]
			continue
		case dtype.Storage() == tensor.Variant && len(w.handles[dtype]) > 0:
			t.inputs[i] = mutate.Pick(w.Source, w.handles[dtype]...)
			continue
		case i < len(old):
			shape = old[i].Shape()
		}
		if t.inputs[i] = w.Tensor(dtype, shape); t.inputs[i] == nil {
			return false
		}
	}
	return true
}

// valueType returns the type of an input, or of the value in it if it is a variable.
func (w *world) valueType(n *kernel.Node, i int) tensor.DType {
	dtype := n.InTypes[i]
	if dtype.IsRef() && w.family.Name != "variable" && len(w.handles[tensor.Resource]) > 0 {
		return tensor.Resource // the old form of a table's or queue's handle
	}
	if dtype == tensor.Resource && (w.family.Name == "variable" || w.family.Name == "random") {
		for _, attr := range []string{"dtype", "T"} {
			if n.Attr.Has(attr) && w.family.Name == "variable" {
				return n.Attr.Type(attr)
			}
		}
		return tensor.Int64
	}
	return dtype.Base()
}

// alter returns a trial that differs a little from t.
func (w *world) alter(t trial) (trial, bool) {
	t = t.clone()
	for range mutate.Pick(w.Source, 1, 1, 1, 2, 2, 3) {
		switch choice := w.IntN(10); {
		case (choice < 3 || len(t.inputs) == 0) && len(t.def.Attr) > 0:
			attr := mutate.Pick(w.Source, t.def.Attr...)
			if value := w.AlterAttr(attr, t.node.Attr.Value(attr.Name)); value != nil {
				t.attrs[attr.Name] = value
			}
			if !w.bind(&t) {
				return t, false
			}
		case len(t.inputs) == 0:
		case choice < 6:
			w.rename(&t)
		default:
			i := w.IntN(len(t.inputs))
			if handles := w.handles[t.inputs[i].DType()]; len(handles) > 0 && !w.OneIn(4) {
				t.inputs[i] = mutate.Pick(w.Source, handles...)
			} else {
				t.inputs[i] = w.Alter(t.inputs[i])
			}
		}
	}
	return t, true
}

func (w *world) rename(t *trial) {
	var sizes []int
	for _, input := range t.inputs {
		sizes = append(sizes, input.Shape()...)
	}
	renaming := w.Rename(sizes)
	for i, input := range t.inputs {
		t.inputs[i] = w.Renamed(input, renaming)
	}
}

var (
	wantsRank  = regexp.MustCompile(`input (\w+) must have rank (\d+)`)
	wantsShape = regexp.MustCompile(`input (\w+) must have shape \[([\d?,]*)\]`)
	wantsSign  = regexp.MustCompile(`: (\w+) cannot be (-?)`)
)

// repair changes the input that an error complains of, if it names one.
func (w *world) repair(t trial, message string) (trial, bool) {
	var name string
	var shape tensor.Shape
	if match := wantsSign.FindStringSubmatch(message); match != nil {
		t = t.clone()
		for i, end := t.node.InputRange(match[1]); i < end; i++ {
			t.inputs[i] = mutate.Filled(t.inputs[i], map[string]float64{"": -0.5, "-": 0.5}[match[2]])
		}
		return t, true
	}
	if match := wantsRank.FindStringSubmatch(message); match != nil {
		rank, _ := strconv.Atoi(match[2])
		name, shape = match[1], slices.Repeat(tensor.Shape{2}, rank)
	} else if match := wantsShape.FindStringSubmatch(message); match != nil {
		name = match[1]
		for text := range strings.FieldsFuncSeq(match[2], func(c rune) bool { return c == ',' }) {
			size, _ := strconv.Atoi(strings.Replace(text, "?", "2", 1))
			shape = append(shape, size)
		}
	} else {
		return t, false
	}
	t = t.clone()
	for i, end := t.node.InputRange(name); i < end; i++ {
		t.inputs[i] = w.Resize(t.inputs[i], shape)
	}
	return t, true
}

// inflate returns a trial with one of its sizes raised until its largest input has about so many elements.
// Or it makes one string about ten times as long as that.
func (w *world) inflate(t trial, elements int) trial {
	if i := w.IntN(len(t.inputs) + 1); i < len(t.inputs) && t.inputs[i].DType() == tensor.String && t.inputs[i].Len() > 0 && w.OneIn(2) {
		t = t.clone()
		t.inputs[i] = t.inputs[i].Clone()
		text := &tensor.Data[string](t.inputs[i])[0]
		*text = strings.Repeat(*text, 10*elements/(len(*text)+1)+1)
		return t
	}
	var sizes []int
	for _, input := range t.inputs {
		sizes = append(sizes, input.Shape()...)
	}
	r := w.Rename(sizes)
	fits := func() bool {
		return !slices.ContainsFunc(t.inputs, func(input *tensor.Tensor) bool { return uint(r.Shape(input.Shape()).Len()) > uint(elements) })
	}
	for r.To = elements; r.To > r.From && !fits(); {
		r.To = r.To * 3 / 4
	}
	t = t.clone()
	for i, input := range t.inputs {
		t.inputs[i] = w.Renamed(input, r)
	}
	return t
}
