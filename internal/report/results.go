package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tensorio"
)

const (
	// maxShown is the most elements printed in full. Larger tensors show edgeItems at each end of a dimension.
	maxShown  = 1000
	edgeItems = 3
	// maxLines bounds a tensor of many small dimensions, which have no middle to leave out.
	maxLines       = 200
	maxStringShown = 200
)

// Ranking says to show a classifier's best classes in place of all its scores, if Top is above zero.
type Ranking struct {
	Top    int
	Labels []string
}

// applies reports whether t looks like scores, with the classes along its last dimension.
func (r Ranking) applies(t *tensor.Tensor) bool {
	numeric := t.DType().IsFloat() || t.DType().Storage().IsInteger()
	return r.Top > 0 && numeric && t.Rank() > 0 && t.Len() > 0 && (r.Labels == nil || len(r.Labels) == t.Dim(-1))
}

// Check returns an error if a ranking is asked for and suits none of the results.
func (r Ranking) Check(results tensorio.Tensors) error {
	var shapes []string
	for _, key := range slices.Sorted(maps.Keys(results)) {
		if r.applies(results[key]) {
			return nil
		}
		shapes = append(shapes, fmt.Sprintf("%q is %v%v", key, results[key].DType(), results[key].Shape()))
	}
	switch {
	case r.Top == 0:
		return nil
	case r.Labels != nil:
		return status.Invalidf("there are %d labels, but no output has that many classes: %s", len(r.Labels), strings.Join(shapes, ", "))
	}
	return status.Invalidf("no output holds scores to rank: %s", strings.Join(shapes, ", "))
}

type class struct {
	Index int             `json:"index"`
	Label string          `json:"label,omitempty"`
	Score json.RawMessage `json:"score"`
	value float64
}

// rank returns the best classes of each example. Ties keep their order, and NaN comes last.
func (r Ranking) rank(t *tensor.Tensor) (examples [][]class) {
	width := t.Dim(-1)
	for start := 0; start < t.Len(); start += width {
		classes := make([]class, width)
		for i := range classes {
			classes[i].Index = i
			classes[i].value, _ = strconv.ParseFloat(t.Format(start+i), 64) // every real type formats as a float parses
		}
		slices.SortStableFunc(classes, func(a, b class) int { return cmp.Compare(b.value, a.value) })
		classes = slices.Clone(classes[:min(r.Top, width)])
		for i, c := range classes {
			if classes[i].Score = tensorio.ElementJSON(t, start+c.Index); r.Labels != nil {
				classes[i].Label = r.Labels[c.Index]
			}
		}
		examples = append(examples, classes)
	}
	return examples
}

// ResultsJSON prints an object with each output's nested lists, or its list of ranked classes per example.
func ResultsJSON(w io.Writer, results tensorio.Tensors, ranking Ranking) error {
	object := map[string]json.RawMessage{}
	for key, t := range results {
		var text bytes.Buffer
		var err error
		if ranking.applies(t) {
			err = json.NewEncoder(&text).Encode(ranking.rank(t))
		} else {
			err = tensorio.EncodeLists(&text, t)
		}
		if err != nil {
			return fmt.Errorf("output %q: %w", key, err)
		}
		object[key] = text.Bytes()
	}
	return json.NewEncoder(printableJSON{w}).Encode(object)
}

// Results prints each output's type, shape and values, leaving out the middle of large ones.
func Results(w io.Writer, results tensorio.Tensors, ranking Ranking) error {
	return columns(w, func(out io.Writer) {
		for i, key := range slices.Sorted(maps.Keys(results)) {
			if i > 0 {
				fmt.Fprintln(out)
			}
			t := results[key]
			fmt.Fprintf(out, "%s: %v%v\n", name(key), t.DType(), t.Shape())
			switch {
			case ranking.applies(t):
				printRanking(out, ranking.rank(t))
			case t.Len() > 0:
				p := arrayPrinter{out: out, abridge: t.Len() > maxShown}
				fmt.Fprint(out, "  ")
				p.print(t, 1)
				fmt.Fprintln(out)
			}
		}
	})
}

func printRanking(out io.Writer, examples [][]class) {
	for i, classes := range examples {
		indent := "  "
		if len(examples) > 1 {
			fmt.Fprintf(out, "  example %d\n", i)
			indent = "    "
		}
		for _, c := range classes {
			fmt.Fprintf(out, "%s%d\t", indent, c.Index)
			if c.Label != "" {
				fmt.Fprintf(out, "%s\t", name(c.Label))
			}
			fmt.Fprintf(out, "%.4f\n", c.value)
		}
	}
}

type arrayPrinter struct {
	out     io.Writer
	abridge bool
	lines   int
}

func (p *arrayPrinter) print(t *tensor.Tensor, depth int) {
	if t.Rank() == 0 {
		fmt.Fprint(p.out, element(t))
		return
	}
	separator, size := " ", t.Dim(0)
	if t.Rank() > 1 {
		separator = "\n  " + strings.Repeat(" ", depth)
	}
	fmt.Fprint(p.out, "[")
	for i := 0; i < size; i++ {
		if i > 0 {
			fmt.Fprint(p.out, separator)
		}
		if p.abridge && t.Rank() > 1 && p.lines >= maxLines {
			fmt.Fprint(p.out, "...")
			break
		}
		if p.abridge && i == edgeItems && size > 2*edgeItems {
			fmt.Fprint(p.out, "..."+separator)
			i = size - edgeItems
		}
		p.print(t.Row(i), depth+1)
	}
	if fmt.Fprint(p.out, "]"); t.Rank() == 1 {
		p.lines++
	}
}

func element(scalar *tensor.Tensor) string {
	if scalar.DType() == tensor.String {
		if text := tensor.Data[string](scalar)[0]; len(text) > maxStringShown {
			return fmt.Sprintf("%q...(%d bytes)", text[:maxStringShown], len(text))
		}
	}
	return scalar.Format(0)
}
