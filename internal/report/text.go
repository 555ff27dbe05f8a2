// Package report prints what the command line finds, as text for people and as JSON for programs.
//
// Names and strings from a model are untrusted. They are escaped, so that none
// can move a terminal's cursor, fake a line of output or end a quoted string.
package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"
)

const lineWidth = 100

// name returns a name as it is if it is plain, and otherwise quoted.
func name(text string) string {
	if text == "" || !utf8.ValidString(text) || strings.ContainsFunc(text, func(c rune) bool { return !strconv.IsPrint(c) }) {
		return strconv.Quote(text)
	}
	return text
}

func names(texts []string) []string {
	safe := make([]string, len(texts))
	for i, text := range texts {
		safe[i] = name(text)
	}
	return safe
}

// Message escapes the control characters of an error's text, and indents its later lines.
func Message(text string) string {
	return strings.ReplaceAll(escape(strings.TrimRight(text, "\n")), "\n", "\n  ")
}

func escape(text string) string {
	var safe strings.Builder
	for _, c := range text {
		if c == '\n' || c == '\t' || strconv.IsGraphic(c) {
			safe.WriteRune(c)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return safe.String()
}

// Escaping returns a writer for what a model's ops print, which escapes control characters other than tabs and line ends.
func Escaping(w io.Writer) io.Writer { return escaping{w} }

type escaping struct{ w io.Writer }

func (e escaping) Write(p []byte) (int, error) {
	if _, err := io.WriteString(e.w, escape(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// JSON prints a value, indented.
func JSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(printableJSON{w})
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// printableJSON escapes the control characters that JSON lets stand and terminals obey, such as U+009B.
// A json.Encoder writes a value whole, so no character is split between writes.
type printableJSON struct{ w io.Writer }

func (p printableJSON) Write(text []byte) (int, error) {
	isControl := func(c rune) bool { return c > '~' && !strconv.IsGraphic(c) }
	out, rest := bufio.NewWriter(p.w), text
	for at := bytes.IndexFunc(rest, isControl); at >= 0; at = bytes.IndexFunc(rest, isControl) {
		c, size := utf8.DecodeRune(rest[at:])
		out.Write(rest[:at])
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(out, `\u%04x`, unit)
		}
		rest = rest[at+size:]
	}
	out.Write(rest)
	return len(text), out.Flush()
}

// columns lets write print cells that end in tabs, aligns them, and returns the first error.
func columns(w io.Writer, write func(out io.Writer)) error {
	buffered := bufio.NewWriter(w)
	aligned := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	write(aligned)
	if err := aligned.Flush(); err != nil {
		return err
	}
	return buffered.Flush()
}

// wrap joins words with commas, in indented lines.
func wrap(words []string, indent string) string {
	var lines []string
	line := ""
	for _, word := range words {
		switch {
		case line == "":
			line = indent + word
		case len(line)+len(word) > lineWidth-3:
			lines, line = append(lines, line+","), indent+word
		default:
			line += ", " + word
		}
	}
	return strings.Join(append(lines, line), "\n")
}

// thousands writes a count as 1,234,567.
func thousands(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}
