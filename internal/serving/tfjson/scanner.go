// Package tfjson reads and writes the JSON of TensorFlow Serving's REST API.
//
// That is not quite JSON, since NaN and Infinity are numbers in it. Requests are parsed
// in one pass, straight into the memory of their tensors.
package tfjson

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/status"
)

// maxDepth is how deep lists and objects may nest. It bounds the parser's recursion.
const maxDepth = 64

// scanner is a position in a JSON text.
type scanner struct {
	text  []byte
	at    int
	depth int
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take consumes c if it comes next.
func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// word consumes a literal if it is at the position.
func (s *scanner) word(literal string) bool {
	if rest := s.text[s.at:]; len(rest) < len(literal) || string(rest[:len(literal)]) != literal {
		return false
	}
	s.at += len(literal)
	return true
}

func (s *scanner) syntax(expected string) error {
	if s.at >= len(s.text) {
		return status.Invalidf("invalid JSON: the text ends at offset %d, where %s should be", s.at, expected)
	}
	return status.Invalidf("invalid JSON at offset %d: expected %s, but found %q", s.at, expected, s.text[s.at:min(s.at+16, len(s.text))])
}

// mismatch is the error for a value of the wrong kind, which starts at the position.
func (s *scanner) mismatch(want string) error {
	s.peek()
	start := s.at
	if err := s.skip(); err != nil {
		return err
	}
	return status.Invalidf("expected %s, but found %s", want, excerpt(s.text[start:s.at]))
}

func excerpt(text []byte) string {
	const most = 40
	if len(text) > most {
		return string(text[:most]) + "..."
	}
	return string(text)
}

// open enters the list or object at the position, and reports whether it has anything in it.
func (s *scanner) open(closer byte) (more bool, err error) {
	if s.depth == maxDepth {
		return false, status.Invalidf("the JSON is nested more than %d deep at offset %d", maxDepth, s.at)
	}
	if s.at++; s.take(closer) {
		return false, nil
	}
	s.depth++
	return true, nil
}

// next moves past a comma, or out of the list or object.
func (s *scanner) next(closer byte) (more bool, err error) {
	switch s.peek() {
	case ',':
		s.at++
		return true, nil
	case closer:
		s.at++
		s.depth--
		return false, nil
	}
	return false, s.syntax(fmt.Sprintf("',' or '%c'", closer))
}

// list calls item at the start of each element, which it must consume.
func (s *scanner) list(item func(index int) error) error {
	if s.peek() != '[' {
		return s.mismatch("a list")
	}
	more, err := s.open(']')
	for i := 0; more; i++ {
		if err := item(i); err != nil {
			return atIndex(i, err)
		}
		more, err = s.next(']')
	}
	return err
}

// object calls member at the start of each value, which it must consume.
func (s *scanner) object(member func(key []byte) error) error {
	if s.peek() != '{' {
		return s.mismatch("an object")
	}
	more, err := s.open('}')
	for more {
		var key []byte
		if key, err = s.key(); err == nil {
			err = member(key)
		}
		if err != nil {
			return err
		}
		more, err = s.next('}')
	}
	return err
}

func (s *scanner) key() ([]byte, error) {
	if s.peek() != '"' {
		return nil, s.syntax("a key in double quotes")
	}
	key, err := s.quoted()
	if err == nil && !s.take(':') {
		return nil, s.syntax("':'")
	}
	return key, err
}

// document is object for a whole text.
func (s *scanner) document(member func(key []byte) error) error {
	if s.peek(); s.at == len(s.text) {
		return status.Invalidf("invalid JSON: the request's body is empty")
	}
	if err := s.object(member); err != nil {
		return err
	}
	if s.peek(); s.at < len(s.text) {
		return s.syntax("the end of the text")
	}
	return nil
}

// skip checks the syntax of a value and moves past it.
func (s *scanner) skip() error {
	switch s.peek() {
	case '[':
		more, err := s.open(']')
		for more {
			if err := s.skip(); err != nil {
				return err
			}
			more, err = s.next(']')
		}
		return err
	case '{':
		return s.object(func([]byte) error { return s.skip() })
	case '"':
		_, err := s.quoted()
		return err
	}
	var n number
	if s.word("true") || s.word("false") || s.word("null") || s.number(&n) {
		return nil
	}
	return s.syntax("a value")
}

// quoted reads the string at the position. Unless it has escapes, the result is part of the text.
func (s *scanner) quoted() ([]byte, error) {
	s.at++
	var unescaped []byte
	for {
		start, end := s.at, s.at
		for end < len(s.text) && isPlain[s.text[end]] {
			end++
		}
		s.at = end
		switch {
		case s.word(`"`):
			if unescaped == nil {
				return s.text[start:end], nil
			}
			return append(unescaped, s.text[start:end]...), nil
		case s.word(`\`):
			r, ok := s.escape()
			if !ok {
				s.at = end
				return nil, s.syntax("a valid escape")
			}
			unescaped = utf8.AppendRune(append(unescaped, s.text[start:end]...), r)
		default:
			return nil, s.syntax("the rest of a string")
		}
	}
}

// isPlain says which bytes stand for themselves in a string.
var isPlain = func() (table [256]bool) {
	for c := range table {
		table[c] = c >= ' ' && c != '"' && c != '\\'
	}
	return table
}()

func (s *scanner) escape() (r rune, ok bool) {
	if s.at == len(s.text) {
		return 0, false
	}
	if i := bytes.IndexByte([]byte(`"\/bfnrt`), s.text[s.at]); i >= 0 {
		s.at++
		return rune("\"\\/\b\f\n\r\t"[i]), true
	}
	if r, ok = s.codeUnit("u"); ok && utf16.IsSurrogate(r) {
		low, _ := s.codeUnit(`\u`)
		r = utf16.DecodeRune(r, low)
		return r, r != utf8.RuneError
	}
	return r, ok
}

func (s *scanner) codeUnit(prefix string) (rune, bool) {
	const digits = 4
	if !s.word(prefix) || len(s.text)-s.at < digits {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(s.text[s.at:][:digits]), 16, 16)
	s.at += digits
	return rune(unit), err == nil
}

// bytesKey makes an object stand for the bytes that its one member gives in base64.
const bytesKey = "b64"

// atBytes reports whether the next value is an object of the form {"b64": "..."}.
func (s *scanner) atBytes() bool {
	probe := *s
	_, ok := probe.encodedBytes()
	return ok
}

func (s *scanner) encodedBytes() (encoded []byte, ok bool) {
	if !s.take('{') || s.peek() != '"' {
		return nil, false
	}
	if key, err := s.key(); err != nil || string(key) != bytesKey || s.peek() != '"' {
		return nil, false
	}
	encoded, err := s.quoted()
	return encoded, err == nil && s.take('}')
}

// stringValue reads a string in either of its forms. The result may be part of the text.
func (s *scanner) stringValue() ([]byte, error) {
	if s.peek() == '"' {
		return s.quoted()
	}
	start := s.at
	encoded, ok := s.encodedBytes()
	if !ok {
		s.at = start
		return nil, s.mismatch(`a string or {"b64": "..."}`)
	}
	decoded, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(encoded, "=\r\n"))
	if err != nil {
		return nil, status.Invalidf("%w", err)
	}
	return decoded, nil
}

// pathError says where in a request an error lies, as instances[2].image[0].
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string { return e.path[1:] + ": " + e.err.Error() }
func (e *pathError) Unwrap() error { return e.err }

func atStep(step string, err error) error {
	if inner, ok := err.(*pathError); ok { //nolint:errorlint // only an outermost path can be extended
		return &pathError{step + inner.path, inner.err}
	}
	return &pathError{step, err}
}

func atIndex(i int, err error) error { return atStep("["+strconv.Itoa(i)+"]", err) }

func atKey(key []byte, err error) error {
	if err == nil {
		return nil
	}
	return atStep("."+excerpt(key), err)
}
