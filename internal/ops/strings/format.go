package strings

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

func formatOps() []kernel.Op {
	return []kernel.Op{
		{Name: "AsString", Shape: asStringShape, Run: asString},
		{Name: "StringFormat", Shape: formatShape, Run: format},
		{Name: "Print", Shape: kernel.Unchanged, New: newPrint},
		{Name: "PrintV2", Shape: printShape, Run: printString},
	}
}

func templateParts(n *kernel.Node) []string {
	return strings.Split(n.Attr.String("template"), n.Attr.String("placeholder"))
}

func formatShape(s *kernel.Shapes) {
	if holes := len(templateParts(s.Node)) - 1; holes != s.NumInputs() {
		s.Fail("the template has %d placeholders, but there are %d inputs", holes, s.NumInputs())
	}
	s.Set(0)
}

func format(c *kernel.Context) error {
	parts := templateParts(c.Node)
	text := &writer{room: newBudget(c)}
	text.write(parts[0])
	for i, input := range c.Inputs {
		ends := c.Attr.Int("summarize")
		if ends < 0 || ends > input.Len() {
			ends = input.Len()
		}
		writeNested(text, input, 0, ends)
		text.write(parts[i+1])
	}
	kernel.Out[string](c, 0)[0] = text.String()
	return text.err
}

// writer builds a text within a budget. Once that fails, it takes no more.
type writer struct {
	strings.Builder
	room budget
	err  error
}

func (w *writer) write(text string) {
	if w.err == nil {
		w.err = w.room.spend(len(text))
	}
	if w.err == nil {
		w.WriteString(text)
	}
}

// writeNested writes t as NumPy would, with so many entries at each end of each dimension.
func writeNested(text *writer, t *tensor.Tensor, depth, ends int) {
	if t.Rank() == 0 {
		if ends == 0 && depth == 0 {
			text.write("...")
		} else {
			text.write(element(t, 0, `"`))
		}
		return
	}
	gap := " "
	if t.Rank() > 1 {
		gap = strings.Repeat("\n", t.Rank()-1) + strings.Repeat(" ", depth+1)
	}
	text.write("[")
	for i, size := 0, t.Dim(0); i < size && text.err == nil; i++ {
		if i == ends && size > 2*ends {
			text.write(gap + "...")
			if i = size - ends; i == size {
				break
			}
		}
		if i > 0 {
			text.write(gap)
		}
		writeNested(text, t.Row(i), depth+1, ends)
	}
	text.write("]")
}

// element formats an element as TensorFlow prints it, with any string between quotes.
func element(t *tensor.Tensor, i int, quote string) string {
	if t.DType().IsHalf() {
		t, i = tensor.Widen(t.Part(i)), 0
	}
	switch t.DType() {
	case tensor.String:
		return quote + escape(tensor.Data[string](t)[i]) + quote
	case tensor.Bool:
		return strconv.Itoa(int(t.Bytes()[i]))
	case tensor.Float32:
		return roundTrip(real(numberAt(t, i)), 32, 6, 9)
	case tensor.Float64:
		return roundTrip(real(numberAt(t, i)), 64, 15, 17)
	case tensor.Complex64, tensor.Complex128:
		return "?"
	}
	return t.Format(i)
}

// roundTrip writes x with few digits if those identify it, and otherwise with enough.
func roundTrip(x float64, size, few, enough int) string {
	text := conversion{precision: few, verb: 'g'}.float(x)
	if back, _ := strconv.ParseFloat(text, size); back == x {
		return text
	}
	return conversion{precision: enough, verb: 'g'}.float(x)
}

// escape applies C's escapes to quotes and control characters.
func escape(text string) string {
	var escaped []byte
	for _, b := range bytesOf(text) {
		switch i := strings.IndexByte("\n\r\t\"'\\", b); {
		case i >= 0:
			escaped = append(escaped, '\\', `nrt"'\`[i])
		case b < ' ' || b == 0x7f:
			escaped = fmt.Appendf(escaped, `\%03o`, b)
		default:
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

func newPrint(n *kernel.Node) (kernel.Kernel, error) {
	var calls atomic.Int64
	most, shown := n.Attr.Int64("first_n"), n.Attr.Int("summarize")
	return func(c *kernel.Context) error {
		c.Set(0, c.In(0))
		if most >= 0 && calls.Add(1) > most {
			return nil
		}
		line := &writer{room: newBudget(c)}
		line.write(c.Attr.String("message"))
		for _, input := range c.Inputs[1:] {
			line.write("[")
			for i := 0; i < input.Len() && line.err == nil; i++ {
				if i == shown {
					line.write("...")
					break
				}
				if i > 0 {
					line.write(" ")
				}
				line.write(element(input, i, ""))
			}
			line.write("]")
		}
		if line.write("\n"); line.err != nil {
			return line.err
		}
		return emit(c.Stderr, bytesOf(line.String()))
	}, nil
}

const fileScheme = "file://"

func printShape(s *kernel.Shapes) {
	s.Scalars(0)
	stream := s.Attr.String("output_stream")
	known := []string{"stdout", "stderr", "log(info)", "log(warning)", "log(error)"}
	if !slices.Contains(known, stream) && !strings.HasPrefix(stream, fileScheme) {
		s.Fail("the output stream must be one of %v or start with %s, but is %q", known, fileScheme, stream)
	}
}

func printString(c *kernel.Context) error {
	line, stream := []byte(kernel.In[string](c, 0)[0]+c.Attr.String("end")), c.Attr.String("output_stream")
	if name, isFile := strings.CutPrefix(stream, fileScheme); isFile {
		return appendToFile(c, name, line)
	}
	if stream == "stdout" {
		return emit(c.Stdout, line)
	}
	return emit(c.Stderr, line)
}

// printing keeps the lines of concurrent runs whole, whatever the writer.
var printing sync.Mutex

func emit(w io.Writer, line []byte) error {
	if w == nil {
		return nil
	}
	printing.Lock()
	defer printing.Unlock()
	_, err := w.Write(line)
	return err
}

func appendToFile(c *kernel.Context, name string, line []byte) error {
	if c.Files == nil {
		return status.Errorf(status.PermissionDenied, "cannot print to %s: this run has no file system", name)
	}
	printing.Lock()
	defer printing.Unlock()
	file, err := c.Files.Append(name)
	if err != nil {
		return err
	}
	return vfs.Finish(file, line)
}
