package strings

import (
	"encoding/base64"
	"strings"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/numeral"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func elementOps() []kernel.Op {
	return []kernel.Op{
		{Name: "StringLength", Shape: kernel.Unchanged, Run: length},
		{Name: "StringLower", Shape: caseShape, Run: changeCase('A', fullLower)},
		{Name: "StringUpper", Shape: caseShape, Run: changeCase('a', fullUpper)},
		{Name: "StringStrip", Shape: kernel.Unchanged, Run: strip},
		{Name: "StringToNumber", Shape: kernel.Unchanged, Run: toNumber},
		{Name: "EncodeBase64", Shape: kernel.Unchanged, Run: encodeBase64},
		{Name: "DecodeBase64", Shape: kernel.Unchanged, Run: decodeBase64},
		{Name: "Substr", Shape: substrShape, Run: substr},
	}
}

func length(c *kernel.Context) error {
	if c.Attr.String("unit") == "BYTE" {
		return mapStrings(c, func(text string) int32 { return int32(len(text)) })
	}
	return mapStrings(c, func(text string) (count int32) {
		for i := range len(text) {
			if utf8.RuneStart(text[i]) {
				count++
			}
		}
		return count
	})
}

func strip(c *kernel.Context) error {
	return mapStrings(c, func(text string) string { return strings.Trim(text, numeral.Spaces) })
}

func toNumber(c *kernel.Context) error {
	out := c.Out(0)
	for i, text := range kernel.In[string](c, 0) {
		if !numeral.Parse(out, i, text) {
			return status.Invalidf("%.100q is not a valid %v", text, out.DType())
		}
	}
	return nil
}

func encodeBase64(c *kernel.Context) error {
	alphabet := base64.RawURLEncoding
	if c.Attr.Bool("pad") {
		alphabet = base64.URLEncoding
	}
	return mapStrings(c, func(text string) string { return alphabet.EncodeToString(bytesOf(text)) })
}

func decodeBase64(c *kernel.Context) error {
	return tryStrings(c, func(text string) (string, error) {
		if len(text)%4 == 0 {
			text = strings.TrimSuffix(strings.TrimSuffix(text, "="), "=")
		}
		decoded, err := base64.RawURLEncoding.DecodeString(text)
		if err != nil || strings.ContainsAny(text, "\r\n") {
			return "", status.Invalidf("%.40q is not web-safe base64", text)
		}
		return string(decoded), nil
	})
}

func substrShape(s *kernel.Shapes) {
	text, ranked := s.In(0)
	if ranges := s.Same(1, 2); ranked && ranges.Ranked {
		s.Set(0, s.Broadcast(text, ranges.Dims)...)
	}
}

func substr(c *kernel.Context) error {
	texts, starts, lengths := kernel.In[string](c, 0), c.Ints(1), c.Ints(2)
	cut, out, shape := cutBytes, kernel.Out[string](c, 0), c.OutShape(0)
	if c.Attr.String("unit") != "BYTE" {
		cut = cutCharacters
	}
	unwatched := 0 // one long text may be broadcast to every position
	for i := range out {
		text, r := texts[sourceIndex(i, shape, c.In(0))], sourceIndex(i, shape, c.In(1))
		if unwatched += len(text); unwatched > quickSteps {
			if unwatched = 0; c.Interrupted() != nil {
				return c.Interrupted()
			}
		}
		var ok bool
		if out[i], ok = cut(text, starts[r], lengths[r]); !ok {
			return status.Invalidf("position %d is out of range for %.100q at index %d", starts[r], text, i)
		}
	}
	return nil
}

// sourceIndex returns the element of source that broadcasts to element i of shape.
func sourceIndex(i int, shape tensor.Shape, source *tensor.Tensor) int {
	index, stride := 0, 1
	for back := 1; back <= source.Rank(); back++ {
		size := shape[len(shape)-back]
		if source.Dim(-back) != 1 {
			index += i % size * stride
			stride *= size
		}
		i /= size
	}
	return index
}

func cutBytes(text string, start, count int) (string, bool) {
	if start < 0 {
		start += len(text)
	}
	if start < 0 || start > len(text) {
		return "", false
	}
	if text = text[start:]; count >= 0 && count < len(text) {
		text = text[:count]
	}
	return text, true
}

func cutCharacters(text string, start, count int) (string, bool) {
	at := 0
	if start >= 0 {
		at, start = skipCharacters(text, start)
	} else if count >= 0 {
		for at = len(text); start < 0 && at > 0; start++ {
			for at--; at > 0 && !utf8.RuneStart(text[at]); {
				at--
			}
		}
	}
	size, _ := skipCharacters(text[at:], count)
	return text[at : at+size], start == 0
}

// skipCharacters returns the bytes in the first count characters, and how many of those text lacks.
func skipCharacters(text string, count int) (size, missing int) {
	for ; count > 0 && size < len(text); count-- {
		for size++; size < len(text) && !utf8.RuneStart(text[size]); {
			size++
		}
	}
	return size, count
}
