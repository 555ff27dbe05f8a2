package strings

import (
	"strings"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func regexOps() []kernel.Op {
	return []kernel.Op{
		{Name: "RegexFullMatch", Shape: regexShape, New: newFullMatch},
		{Name: "StaticRegexFullMatch", Shape: regexShape, New: newFullMatch},
		{Name: "RegexReplace", Shape: regexShape, New: newReplace},
		{Name: "StaticRegexReplace", Shape: regexShape, New: newReplace},
	}
}

func regexShape(s *kernel.Shapes) {
	for i := 1; i < s.NumInputs(); i++ {
		s.Scalars(i)
	}
	kernel.Unchanged(s)
}

// setting returns a string that the static ops take as an attribute, and the others as an input.
func setting(c *kernel.Context, name string, input int) string {
	if input < len(c.Inputs) {
		return kernel.In[string](c, input)[0]
	}
	return c.Attr.String(name)
}

// patternCache holds a node's last pattern, which seldom changes.
type patternCache struct {
	last    atomic.Pointer[pattern]
	longest bool
}

func (cache *patternCache) compile(c *kernel.Context) (*pattern, error) {
	source := setting(c, "pattern", 1)
	if p := cache.last.Load(); p != nil && p.source == source {
		return p, nil
	}
	p, err := compilePattern(c.Run, strings.Clone(source))
	if err != nil {
		return nil, err
	}
	if cache.longest {
		p.re.Longest()
	}
	cache.last.Store(p)
	return p, nil
}

func newFullMatch(*kernel.Node) (kernel.Kernel, error) {
	cache := &patternCache{longest: true}
	return func(c *kernel.Context) error {
		p, err := cache.compile(c)
		if err != nil {
			return err
		}
		out := kernel.Out[bool](c, 0)
		for i, text := range kernel.In[string](c, 0) {
			match, err := p.find(c.Run, text, 0)
			if err != nil {
				return err
			}
			out[i] = match != nil && match[0] == 0 && match[1] == len(text)
		}
		return nil
	}, nil
}

func newReplace(n *kernel.Node) (kernel.Kernel, error) {
	cache, most := new(patternCache), 1
	if n.Attr.Bool("replace_global") {
		most = -1
	}
	return func(c *kernel.Context) error {
		p, err := cache.compile(c)
		if err != nil {
			return err
		}
		const escapeBytes = 128 // two pieces, and room for their list to grow
		rewrite := setting(c, "rewrite", 2)
		if err := limits.Reserve(tensor.MulDims(strings.Count(rewrite, `\`), escapeBytes)); err != nil {
			return err
		}
		pieces, highest, wellFormed := parseRewrite(rewrite)
		if highest > p.re.NumSubexp() || !wellFormed && most == 1 { // RE2 leaves the text alone
			c.Set(0, c.In(0))
			return nil
		}
		var buffer []byte
		room := newBudget(c)
		return tryStrings(c, func(text string) (string, error) {
			buffer = buffer[:0]
			end := 0
			err := p.each(c.Run, text, most, func(match []int) error {
				buffer, end = append(buffer, text[end:match[0]]...), match[1]
				for _, piece := range pieces {
					part := piece.text
					if piece.group >= 0 && match[2*piece.group] >= 0 {
						part = text[match[2*piece.group]:match[2*piece.group+1]]
					}
					if err := room.spend(len(part)); err != nil {
						return err
					}
					buffer = append(buffer, part...)
				}
				return nil
			})
			return string(buffer) + text[end:], err
		})
	}, nil
}

// rewritePiece is a captured group or, if group is negative, literal text.
type rewritePiece struct {
	text  string
	group int
}

// parseRewrite reads a replacement in which \0 to \9 are groups and \\ is a backslash.
// It returns the pieces before any other escape, and the highest group among them.
func parseRewrite(rewrite string) (pieces []rewritePiece, highest int, wellFormed bool) {
	for rewrite != "" {
		literal, rest, escaped := strings.Cut(rewrite, `\`)
		pieces = append(pieces, rewritePiece{literal, -1})
		switch {
		case !escaped:
			return pieces, highest, true
		case strings.HasPrefix(rest, `\`):
			pieces = append(pieces, rewritePiece{`\`, -1})
		case rest != "" && rest[0]-'0' <= 9:
			group := int(rest[0] - '0')
			pieces, highest = append(pieces, rewritePiece{group: group}), max(highest, group)
		default:
			return pieces, highest, false
		}
		rewrite = rest[1:]
	}
	return pieces, highest, true
}
