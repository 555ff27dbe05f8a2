// Package window works out where the sliding window of a convolution or a pool falls.
//
// A Spec holds a node's attributes. Given the sizes of an input and of the window
// it yields a Frame, which has the output size and padding of each dimension.
package window

import (
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// MaxRank is the most spatial dimensions that a window has.
const MaxRank = 3

// Padding says how an input is extended at its edges.
type Padding uint8

// The kinds of padding.
const (
	Valid    Padding = iota // none
	Same                    // enough for one output per stride
	Explicit                // as the node states
)

// Spec is how a window moves. The first Rank entries of each array are in use, outermost first.
type Spec struct {
	Rank          int // the number of spatial dimensions
	ChannelsFirst bool
	Padding       Padding
	Strides       [MaxRank]int
	Dilations     [MaxRank]int
	Before, After [MaxRank]int // explicit padding
}

// Parse reads the attributes data_format, padding, explicit_paddings, strides and
// dilations (or rates) of a node with rank spatial dimensions.
func Parse(n *opdef.Node, rank int) (Spec, error) {
	s, err := ParsePadding(n, rank)
	if err != nil {
		return s, err
	}
	if s.Strides, err = s.Spatial("strides", n.Attr.Ints("strides")); err != nil {
		return s, err
	}
	for _, name := range [...]string{"dilations", "rates"} {
		if values := n.Attr.Ints(name); len(values) > 0 {
			s.Dilations, err = s.Spatial(name, values)
		}
	}
	return s, err
}

// ParsePadding is Parse for the format and padding alone. Strides and dilations are one.
func ParsePadding(n *opdef.Node, rank int) (Spec, error) {
	format := n.Attr.String("data_format")
	s := Spec{
		Rank:          rank,
		ChannelsFirst: strings.HasPrefix(format, "NC") || format == "CHANNELS_FIRST",
		Strides:       [MaxRank]int{1, 1, 1},
		Dilations:     [MaxRank]int{1, 1, 1},
	}
	if format == "NCHW_VECT_C" {
		return s, status.Invalidf("data format %s is not supported", format)
	}
	switch n.Attr.String("padding") {
	case "SAME":
		s.Padding = Same
	case "EXPLICIT":
		s.Padding = Explicit
	}
	pads := n.Attr.Ints("explicit_paddings")
	switch {
	case s.Padding != Explicit && len(pads) > 0:
		return s, status.Invalidf("explicit_paddings must be empty unless padding is EXPLICIT, but is %v", pads)
	case s.Padding != Explicit:
		return s, nil
	case len(pads) != 2*(rank+2) || slices.Min(pads) < 0:
		return s, status.Invalidf("explicit_paddings must hold %d values, none negative, but is %v", 2*(rank+2), pads)
	case max(pads[0], pads[1], pads[2*s.ChannelAxis()], pads[2*s.ChannelAxis()+1]) > 0:
		return s, status.Invalidf("explicit_paddings must be 0 for the batch and the channels, but is %v", pads)
	}
	for i := range rank {
		s.Before[i], s.After[i] = pads[2*(s.firstAxis()+i)], pads[2*(s.firstAxis()+i)+1]
	}
	return s, nil
}

// Spatial checks a list, such as strides or ksize, that has a positive value for each dimension
// of the input and 1 for the batch and the channels, and returns the spatial values.
func (s *Spec) Spatial(name string, values []int) (spatial [MaxRank]int, err error) {
	switch {
	case len(values) != s.Rank+2 || slices.Min(values) < 1:
		return spatial, status.Invalidf("%s must hold %d positive values, but is %v", name, s.Rank+2, values)
	case values[0] != 1 || values[s.ChannelAxis()] != 1:
		return spatial, status.Errorf(status.Unimplemented, "%s must be 1 for the batch and the channels, but is %v", name, values)
	}
	copy(spatial[:s.Rank], values[s.firstAxis():])
	return spatial, nil
}

// ChannelAxis returns the position of the channels in a shape.
func (s *Spec) ChannelAxis() int {
	if s.ChannelsFirst {
		return 1
	}
	return s.Rank + 1
}

func (s *Spec) firstAxis() int {
	if s.ChannelsFirst {
		return 2
	}
	return 1
}

// Frame places a window on an input of rank s.Rank+2. sizes starts with the window's spatial
// sizes, as a filter's shape does. Any size may be unknown. It allocates only an error.
func (s *Spec) Frame(input tensor.Shape, sizes []int) (Frame, error) {
	f := Frame{Batch: input[0], Channels: input[s.ChannelAxis()], rank: s.Rank, channelsFirst: s.ChannelsFirst}
	for i := range f.Axes {
		f.Axes[i] = Axis{In: 1, Out: 1, Size: 1, Stride: 1, Dilation: 1}
	}
	for i := range s.Rank {
		a := &f.Axes[MaxRank-s.Rank+i]
		*a = Axis{
			In: input[s.firstAxis()+i], Size: sizes[i],
			Stride: s.Strides[i], Dilation: s.Dilations[i], Before: s.Before[i], After: s.After[i],
		}
		if err := a.resolve(s.Padding); err != nil {
			return f, err
		}
	}
	return f, nil
}

// Place is Parse and Frame in one, for a node that need not be quick.
func Place(n *opdef.Node, input tensor.Shape, sizes []int) (Frame, error) {
	s, err := Parse(n, len(input)-2)
	if err != nil {
		return Frame{}, err
	}
	return s.Frame(input, sizes)
}

// PlaceSized is Place for a window whose sizes are an attribute, such as ksize.
func PlaceSized(n *opdef.Node, input tensor.Shape, attr string) (Frame, error) {
	s, err := Parse(n, len(input)-2)
	if err != nil {
		return Frame{}, err
	}
	sizes, err := s.Spatial(attr, n.Attr.Ints(attr))
	if err != nil {
		return Frame{}, err
	}
	return s.Frame(input, sizes[:])
}
