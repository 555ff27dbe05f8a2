package strings

import (
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func splitOps() []kernel.Op {
	return []kernel.Op{
		{Name: "StringSplit", Shape: splitShape, Run: splitOnBytes},
		{Name: "StringSplitV2", Shape: splitShape, Run: splitOnSeparator},
	}
}

func splitShape(s *kernel.Shapes) {
	s.Rank(0, 1)
	s.Scalars(1)
	s.Set(0, tensor.Unknown, 2)
	s.Set(1, tensor.Unknown)
	s.Set(2, 2)
}

// splitAll makes the sparse tensor of the tokens that split appends for each input string.
func splitAll(c *kernel.Context, split func(tokens []string, text string) []string) error {
	texts := kernel.In[string](c, 0)
	tokens, ends := make([]string, 0, 4*len(texts)), make([]int, len(texts))
	for i, text := range texts {
		tokens = split(tokens, text)
		ends[i] = len(tokens)
	}
	result, err := c.Alloc(0, len(tokens), 2)
	if err != nil {
		return err
	}
	indices, start, widest := tensor.Data[int64](result), 0, 0
	for row, end := range ends {
		for i := start; i < end; i++ {
			indices[2*i], indices[2*i+1] = int64(row), int64(i-start)
		}
		start, widest = end, max(widest, end-start)
	}
	c.Set(1, tensor.Vector(tokens...))
	shape := kernel.Out[int64](c, 2)
	shape[0], shape[1] = int64(len(texts)), int64(widest)
	return nil
}

func splitOnBytes(c *kernel.Context) error {
	delimiters, keepEmpty := kernel.In[string](c, 1)[0], !c.Attr.Bool("skip_empty")
	var delimits [256]bool
	for i := range len(delimiters) {
		delimits[delimiters[i]] = true
	}
	return splitAll(c, func(tokens []string, text string) []string {
		if delimiters == "" || text == "" {
			for i := range len(text) {
				tokens = append(tokens, text[i:i+1])
			}
			return tokens
		}
		start := 0
		for i := range len(text) + 1 {
			if i == len(text) || delimits[text[i]] {
				if keepEmpty || i > start {
					tokens = append(tokens, text[start:i])
				}
				start = i + 1
			}
		}
		return tokens
	})
}

func splitOnSeparator(c *kernel.Context) error {
	separator, most := kernel.In[string](c, 1)[0], c.Attr.Int("maxsplit")
	return splitAll(c, func(tokens []string, text string) []string {
		if separator == "" && most != 0 {
			return appendWords(tokens, text, most)
		}
		for splits := 0; splits != most; splits++ {
			token, rest, found := strings.Cut(text, separator)
			if !found {
				break
			}
			tokens, text = append(tokens, token), rest
		}
		return append(tokens, text)
	})
}

func isSpace(b byte) bool { return b == ' ' || b-'\t' <= '\r'-'\t' }

// appendWords splits text on runs of white space, at most so many times unless that is negative.
func appendWords(tokens []string, text string, most int) []string {
	for i, splits := 0, 0; ; splits++ {
		for i < len(text) && isSpace(text[i]) {
			i++
		}
		if splits == most {
			return append(tokens, text[i:])
		}
		if i == len(text) {
			return tokens
		}
		start := i
		for i < len(text) && !isSpace(text[i]) {
			i++
		}
		tokens = append(tokens, text[start:i])
	}
}
