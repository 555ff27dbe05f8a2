package limits

// CheckText returns an error if the messages of a text proto lie too deep in one another. Call it before
// parsing with DiscardUnknown: the parser skips an unknown field by a recursion that it does not bound.
func (s *Set) CheckText(text []byte) error {
	depth, limit := 0, s.Get(Nesting)
	var end byte // of the string or comment that is open
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case end != 0:
			if c == end {
				end = 0
			} else if c == '\\' && end != '\n' {
				i++
			}
		case c == '"' || c == '\'':
			end = c
		case c == '#':
			end = '\n'
		case c == '}' || c == '>':
			depth--
		case c == '{' || c == '<':
			if depth++; depth > limit {
				return Nesting.Exceeded(limit, "the text")
			}
		}
	}
	return nil
}
