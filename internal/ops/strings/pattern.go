package strings

import (
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	// maxPatternSize is about the most instructions that RE2 compiles for TensorFlow.
	maxPatternSize = 700_000
	// instructionFloats is about the most memory that parsing, compiling and matching spend on one.
	instructionFloats = 256
	// classFloats is the same for a Unicode class, which has hundreds of ranges. The parser refuses maxClasses large ones.
	classFloats, maxClasses = 16 << 10, 1 << 15
	// quickBytes is the longest pattern that surely compiles soon. Folding the case of one wide range takes milliseconds.
	quickBytes = 256
	// lastGroup is the highest that a rewrite can name. Each more would cost every thread of the matcher memory.
	lastGroup = 9
	// quickSteps is how much matching may be done between two looks at the run's context.
	quickSteps = 1 << 22
)

// pattern is a regular expression whose matching can be interrupted.
type pattern struct {
	source string
	size   int
	re     *regexp.Regexp
	// resumed, if the pattern looks at the character before a match, skips that one and has the match as group 1.
	resumed *regexp.Regexp
}

func compilePattern(run *kernel.Run, source string) (*pattern, error) {
	classes := strings.Count(source, `\p`) + strings.Count(source, `\P`)
	if err := run.AdmitScratch(min(len(source), 8*maxPatternSize)*(instructionFloats/4) + min(classes, maxClasses)*classFloats); err != nil {
		return nil, err
	}
	quick := len(source) <= quickBytes
	tree, err := kernel.Aside(run, quick, func() (*syntax.Regexp, error) {
		tree, err := syntax.Parse(source, syntax.Perl)
		return tree, invalidPattern(source, err)
	})
	if err != nil {
		return nil, err
	}
	p := &pattern{source: source, size: sizeOf(tree)}
	if p.size > maxPatternSize {
		return nil, status.Invalidf("pattern %.200q is too large", source)
	}
	if err := run.AdmitScratch(p.size * instructionFloats); err != nil {
		return nil, err
	}
	return kernel.Aside(run, quick, func() (*pattern, error) { return p, invalidPattern(source, p.compile(tree)) })
}

func (p *pattern) compile(tree *syntax.Regexp) (err error) {
	source := p.source
	if tree.MaxCap() > lastGroup {
		source = dropLateGroups(tree).String()
	}
	if p.re, err = regexp.Compile(source); err == nil && looksBack(tree) {
		p.resumed, err = regexp.Compile(`\A(?s:..*?)(` + tree.String() + ")")
	}
	return err
}

func invalidPattern(source string, cause error) error {
	if cause == nil {
		return nil
	}
	return status.Invalidf("pattern %.200q is invalid: %.300w", source, cause)
}

// sizeOf returns about how many instructions a pattern takes.
func sizeOf(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += sizeOf(sub)
	}
	return size * max(1, tree.Min, tree.Max) // the parser keeps this far from overflow
}

func dropLateGroups(tree *syntax.Regexp) *syntax.Regexp {
	for i, sub := range tree.Sub {
		tree.Sub[i] = dropLateGroups(sub)
	}
	if tree.Op == syntax.OpCapture && tree.Cap > lastGroup {
		return tree.Sub[0]
	}
	return tree
}

func looksBack(tree *syntax.Regexp) bool {
	return slices.Contains([]syntax.Op{syntax.OpBeginLine, syntax.OpBeginText, syntax.OpWordBoundary, syntax.OpNoWordBoundary}, tree.Op) ||
		slices.ContainsFunc(tree.Sub, looksBack)
}

// find returns the positions in text of the first match from start on, and of its groups, or nil if there is none.
func (p *pattern) find(run *kernel.Run, text string, start int) (match []int, err error) {
	re := p.re
	if start > 0 && p.resumed != nil {
		_, width := utf8.DecodeLastRuneInString(text[:start])
		re, start = p.resumed, start-width
	}
	if period := quickSteps / p.size; len(text)-start <= period {
		match = re.FindStringSubmatchIndex(text[start:])
	} else {
		match = re.FindReaderSubmatchIndex(&watchedText{run: run, text: text[start:], period: period})
	}
	if match != nil && re == p.resumed {
		match = match[2:]
	}
	for i, at := range match {
		if at >= 0 {
			match[i] += start
		}
	}
	return match, run.Interrupted()
}

// each visits up to most matches that do not overlap. An empty match right after another does not count.
func (p *pattern) each(run *kernel.Run, text string, most int, visit func(match []int) error) error {
	for start, lastEnd := 0, -1; start <= len(text) && most != 0; {
		match, err := p.find(run, text, start)
		if match == nil || err != nil {
			return err
		}
		if match[1] != lastEnd {
			if err := visit(match); err != nil {
				return err
			}
			most--
		}
		if lastEnd = match[1]; lastEnd > start {
			start = lastEnd
		} else {
			_, width := utf8.DecodeRuneInString(text[start:])
			start += max(width, 1)
		}
	}
	return nil
}

// watchedText is a text that ends early once the run is stopped.
type watchedText struct {
	run          *kernel.Run
	text         string
	period, read int
}

func (w *watchedText) ReadRune() (r rune, width int, err error) {
	if w.read++; w.text == "" || w.read%w.period == 0 && w.run.Interrupted() != nil {
		return 0, 0, io.EOF
	}
	r, width = utf8.DecodeRuneInString(w.text)
	w.text = w.text[width:]
	return r, width, nil
}
