package strings

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/kernel"
)

func caseShape(s *kernel.Shapes) {
	if name := s.Attr.String("encoding"); name != "" && name != "utf-8" {
		s.Fail("the encoding must be utf-8 or empty, not %q", name)
	}
	kernel.Unchanged(s)
}

// changeCase returns a kernel that flips the case of the alphabet that starts at first,
// or, for UTF-8, applies Unicode's full mapping.
func changeCase(first byte, full func(string) string) kernel.Kernel {
	return func(c *kernel.Context) error {
		if c.Attr.String("encoding") != "" {
			return mapStrings(c, func(text string) string {
				text, _, _ = strings.Cut(text, "\x00") // TensorFlow reads a C string here
				return full(wellFormed(text))
			})
		}
		return mapStrings(c, func(text string) string {
			var changed []byte
			for i := range len(text) {
				if text[i]-first < 26 {
					if changed == nil {
						changed = []byte(text)
					}
					changed[i] ^= 'a' - 'A'
				}
			}
			if changed == nil {
				return text
			}
			return string(changed)
		})
	}
}

// The full mappings are here, and not from x/text/cases, because that parses language tags at start-up.

func fullLower(text string) string {
	var lower []byte
	for i, char := range text {
		switch {
		case char == 'İ':
			lower = append(lower, "i\u0307"...)
		case char == 'Σ' && casedAtEnd(text[:i]) && !casedAtStart(text[i+len("Σ"):]):
			lower = append(lower, "ς"...)
		default:
			lower = utf8.AppendRune(lower, unicode.ToLower(char))
		}
	}
	return string(lower)
}

func casedAtEnd(text string) bool {
	char, _ := utf8.DecodeLastRuneInString(strings.TrimRightFunc(text, caseIgnorable))
	return cased(char)
}

func casedAtStart(text string) bool {
	char, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(text, caseIgnorable))
	return cased(char)
}

func cased(char rune) bool {
	return unicode.In(char, unicode.Ll, unicode.Lu, unicode.Lt, unicode.Other_Lowercase, unicode.Other_Uppercase)
}

func caseIgnorable(char rune) bool {
	const insideWords = "'.:\u00b7\u0387\u055f\u05f4\u2018\u2019\u2024\u2027\ufe13\ufe52\ufe55\uff07\uff0e\uff1a"
	return unicode.In(char, unicode.Mn, unicode.Me, unicode.Cf, unicode.Lm, unicode.Sk) || strings.ContainsRune(insideWords, char)
}

// longCapitals maps each letter whose capital is several characters, by Unicode's special casing.
var longCapitals = sync.OnceValue(func() map[rune]string {
	const entries = "\u00dfSS \u0149\u02bcN \u01f0J\u030c \u0390\u0399\u0308\u0301 \u03b0\u03a5\u0308\u0301 \u0587\u0535\u0552 " +
		"\u1e96H\u0331 \u1e97T\u0308 \u1e98W\u030a \u1e99Y\u030a \u1e9aA\u02be \u1f50\u03a5\u0313 " +
		"\u1f52\u03a5\u0313\u0300 \u1f54\u03a5\u0313\u0301 \u1f56\u03a5\u0313\u0342 \u1fb2\u1fba\u0399 \u1fb3\u0391\u0399 " +
		"\u1fb4\u0386\u0399 \u1fb6\u0391\u0342 \u1fb7\u0391\u0342\u0399 \u1fbc\u0391\u0399 \u1fc2\u1fca\u0399 " +
		"\u1fc3\u0397\u0399 \u1fc4\u0389\u0399 \u1fc6\u0397\u0342 \u1fc7\u0397\u0342\u0399 \u1fcc\u0397\u0399 " +
		"\u1fd2\u0399\u0308\u0300 \u1fd3\u0399\u0308\u0301 \u1fd6\u0399\u0342 \u1fd7\u0399\u0308\u0342 " +
		"\u1fe2\u03a5\u0308\u0300 \u1fe3\u03a5\u0308\u0301 \u1fe4\u03a1\u0313 \u1fe6\u03a5\u0342 \u1fe7\u03a5\u0308\u0342 " +
		"\u1ff2\u1ffa\u0399 \u1ff3\u03a9\u0399 \u1ff4\u038f\u0399 \u1ff6\u03a9\u0342 \u1ff7\u03a9\u0342\u0399 " +
		"\u1ffc\u03a9\u0399 \ufb00FF \ufb01FI \ufb02FL \ufb03FFI \ufb04FFL \ufb05ST \ufb06ST \ufb13\u0544\u0546 " +
		"\ufb14\u0544\u0535 \ufb15\u0544\u053b \ufb16\u054e\u0546 \ufb17\u0544\u053d "
	capitals := map[rune]string{}
	for entry := range strings.FieldsSeq(entries) {
		letter, size := utf8.DecodeRuneInString(entry)
		capitals[letter] = entry[size:]
	}
	for i := range rune(48) { // alpha, eta and omega with a breathing and a subscript iota
		capitals[0x1f80+i] = string([]rune{[]rune{0x1f08, 0x1f28, 0x1f68}[i/16] + i%8, 0x399})
	}
	return capitals
})

func fullUpper(text string) string {
	var upper []byte
	capitals := longCapitals()
	for _, char := range text {
		if capital, long := capitals[char]; long {
			upper = append(upper, capital...)
		} else {
			upper = utf8.AppendRune(upper, unicode.ToUpper(char))
		}
	}
	return string(upper)
}
