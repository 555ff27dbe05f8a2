package strings

import (
	"encoding/binary"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func unicodeOps() []kernel.Op {
	return []kernel.Op{
		{Name: "UnicodeDecode", Shape: decodeShape, Run: decode},
		{Name: "UnicodeDecodeWithOffsets", Shape: decodeShape, Run: decode},
		{Name: "UnicodeEncode", Shape: encodeShape, Run: encode},
		{Name: "UnicodeTranscode", Shape: transcodeShape, Run: transcode},
		{Name: "UnicodeScript", Shape: kernel.Unchanged, Run: script},
	}
}

// policy is what a node does with characters that it cannot accept.
type policy struct {
	strict, ignore, replaceControls bool
	replacement                     rune
}

func policyOf(n *kernel.Node) policy {
	mode := n.Attr.String("errors")
	return policy{mode == "strict", mode == "ignore", n.Attr.Bool("replace_control_characters"), rune(n.Attr.Int("replacement_char"))}
}

func checkReplacement(s *kernel.Shapes) {
	if char := s.Attr.Int("replacement_char"); char < 0 || char > unicode.MaxRune {
		s.Fail("replacement_char %d is not the code point of a character", char)
	}
}

// scan passes each character of text that the policy keeps, and its offset, to yield.
// It reports whether it met malformed bytes, and control characters to replace.
func (p policy) scan(set charset, text string, yield func(char rune, offset int)) (sawMalformed, sawControl bool) {
	next, at := set(text)
	for start := 0; at < len(text); start = at {
		char, size := next(text[at:])
		at += size
		if char == malformed || p.replaceControls && char < ' ' {
			sawMalformed, sawControl = sawMalformed || char == malformed, sawControl || char != malformed
			if p.ignore {
				continue
			}
			char = p.replacement
		}
		yield(char, start)
	}
	return sawMalformed, sawControl
}

func malformedError(c *kernel.Context, text string) error {
	return status.Invalidf("%.100q is not valid %s text", text, c.Attr.String("input_encoding"))
}

func decodeShape(s *kernel.Shapes) {
	checkReplacement(s)
	for i := range s.OutTypes {
		s.Set(i, tensor.Unknown)
	}
	if dims, ranked := s.In(0); ranked {
		s.Set(0, tensor.AddDims(dims.Len(), 1))
	}
}

func decode(c *kernel.Context) error {
	set, err := findCharset(c.Attr.String("input_encoding"))
	if err != nil {
		return err
	}
	var chars []int32
	var starts []int64
	p, splits, withOffsets := policyOf(c.Node), []int{0}, len(c.Outputs) > 2
	for _, text := range kernel.In[string](c, 0) {
		bad, _ := p.scan(set, text, func(char rune, offset int) {
			if chars = append(chars, char); withOffsets {
				starts = append(starts, int64(offset))
			}
		})
		if bad && p.strict {
			return malformedError(c, text)
		}
		splits = append(splits, len(chars))
	}
	setSplits(c, 0, splits)
	if err := setVector(c, 1, chars); err != nil || !withOffsets {
		return err
	}
	return setVector(c, 2, starts)
}

func transcodeShape(s *kernel.Shapes) {
	checkReplacement(s)
	kernel.Unchanged(s)
}

func transcode(c *kernel.Context) error {
	set, err := findCharset(c.Attr.String("input_encoding"))
	if err != nil {
		return err
	}
	p, put := policyOf(c.Node), findEncoder(c.Attr.String("output_encoding"))
	var buffer []byte
	return tryStrings(c, func(text string) (string, error) {
		buffer = buffer[:0]
		bad, control := p.scan(set, text, func(char rune, _ int) { buffer = put(buffer, char) })
		if p.strict && (bad || control) {
			return "", malformedError(c, text)
		}
		return string(buffer), nil
	})
}

func encodeShape(s *kernel.Shapes) {
	checkReplacement(s)
	s.Rank(0, 1)
	splits := s.Rank(1, 1)[0]
	if splits == 0 {
		s.Fail("input_splits must not be empty")
	}
	s.Set(0, max(splits-1, tensor.Unknown))
}

func encode(c *kernel.Context) error {
	chars, splits := kernel.In[int32](c, 0), c.Ints(1)
	if err := checkSplits(splits, len(chars)); err != nil {
		return err
	}
	p, name, out := policyOf(c.Node), c.Attr.String("output_encoding"), kernel.Out[string](c, 0)
	put := findEncoder(name)
	var buffer []byte
	var units []uint16 // by way of UTF-16, so that two surrogates make one character
	for i := range out {
		units, buffer = units[:0], buffer[:0]
		for _, char := range chars[splits[i]:splits[i+1]] {
			switch {
			case utf16.IsSurrogate(char) && p.ignore: // TensorFlow then drops only what is no code point
				units = append(units, uint16(char))
			case utf8.ValidRune(char) && (p.ignore || !unicode.Is(unicode.Noncharacter_Code_Point, char)):
				units = utf16.AppendRune(units, char)
			case p.strict:
				return status.Invalidf("%d is not a code point", char)
			case !p.ignore:
				units = utf16.AppendRune(units, p.replacement)
			}
		}
		if name == "UTF-16-BE" {
			buffer, _ = binary.Append(buffer, binary.BigEndian, units)
		} else {
			for _, char := range utf16.Decode(units) {
				buffer = put(buffer, char)
			}
		}
		out[i] = string(buffer)
	}
	return nil
}
