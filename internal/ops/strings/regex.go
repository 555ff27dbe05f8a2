package strings

import (
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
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
	last    atomic.Pointer[regexp.Regexp]
	longest bool
}

func (p *patternCache) compile(c *kernel.Context) (*regexp.Regexp, error) {
	pattern := setting(c, "pattern", 1)
	if re := p.last.Load(); re != nil && re.String() == pattern {
		return re, nil
	}
	re, err := regexp.Compile(strings.Clone(pattern))
	if err != nil {
		return nil, status.Invalidf("pattern %.200q is invalid: %w", pattern, err)
	}
	if p.longest {
		re.Longest()
	}
	p.last.Store(re)
	return re, nil
}

func newFullMatch(*kernel.Node) (kernel.Kernel, error) {
	cache := &patternCache{longest: true}
	return func(c *kernel.Context) error {
		re, err := cache.compile(c)
		if err != nil {
			return err
		}
		return mapStrings(c, func(text string) bool {
			match := re.FindStringIndex(text)
			return match != nil && match[0] == 0 && match[1] == len(text)
		})
	}, nil
}

func newReplace(n *kernel.Node) (kernel.Kernel, error) {
	cache, most := new(patternCache), 1
	if n.Attr.Bool("replace_global") {
		most = -1
	}
	return func(c *kernel.Context) error {
		re, err := cache.compile(c)
		if err != nil {
			return err
		}
		pieces, highest, wellFormed := parseRewrite(setting(c, "rewrite", 2))
		if highest > re.NumSubexp() || !wellFormed && most == 1 { // RE2 leaves the text alone
			c.Set(0, c.In(0))
			return nil
		}
		var buffer []byte
		room := newBudget(c)
		return tryStrings(c, func(text string) (string, error) {
			matches := re.FindAllStringSubmatchIndex(text, most)
			if matches == nil {
				return text, nil
			}
			buffer = buffer[:0]
			end := 0
			for _, match := range matches {
				buffer, end = append(buffer, text[end:match[0]]...), match[1]
				for _, piece := range pieces {
					part := piece.text
					if piece.group >= 0 && match[2*piece.group] >= 0 {
						part = text[match[2*piece.group]:match[2*piece.group+1]]
					}
					if err := room.spend(len(part)); err != nil {
						return "", err
					}
					buffer = append(buffer, part...)
				}
			}
			return string(buffer) + text[end:], nil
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
