package strings

import (
	"encoding/binary"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/status"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// malformed stands for bytes that are no character.
const malformed rune = -1

// decoder reads the first character of non-empty text.
type decoder func(text string) (char rune, size int)

// charset prepares to decode one string. It returns the size of any byte order mark.
type charset func(text string) (next decoder, mark int)

func unmarked(next decoder) charset { return func(string) (decoder, int) { return next, 0 } }

// marked is a charset that is big-endian unless a byte order mark says otherwise.
func marked(big, little decoder) charset {
	return func(text string) (decoder, int) {
		for _, next := range []decoder{big, little} {
			if char, size := next(text); char == 0xfeff {
				return next, size
			}
		}
		return big, 0
	}
}

// canonical drops the case and punctuation of a charset's name.
func canonical(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// findCharset returns a charset for use by one goroutine.
func findCharset(name string) (charset, error) {
	big, little := binary.BigEndian, binary.LittleEndian
	switch key := canonical(name); key {
	case "utf8":
		return unmarked(decodeUTF8), nil
	case "utf16":
		return marked(utf16Decoder(big), utf16Decoder(little)), nil
	case "utf16be":
		return unmarked(utf16Decoder(big)), nil
	case "utf16le":
		return unmarked(utf16Decoder(little)), nil
	case "utf32":
		return marked(utf32Decoder(big), utf32Decoder(little)), nil
	case "utf32be":
		return unmarked(utf32Decoder(big)), nil
	case "utf32le":
		return unmarked(utf32Decoder(little)), nil
	case "usascii", "ascii":
		return unmarked(decodeASCII), nil
	default:
		if table := legacyEncoding(key); table != nil {
			return unmarked(tableDecoder(table.NewDecoder())), nil
		}
	}
	return nil, status.Invalidf("input encoding %q is not supported", name)
}

func legacyEncoding(key string) encoding.Encoding {
	switch key {
	case "latin1":
		return charmap.ISO8859_1
	case "shiftjis", "sjis", "cp932", "windows31j":
		return japanese.ShiftJIS
	case "eucjp":
		return japanese.EUCJP
	case "euckr", "cp949", "windows949":
		return korean.EUCKR
	case "gb18030":
		return simplifiedchinese.GB18030
	case "gbk", "gb2312", "cp936", "windows936":
		return simplifiedchinese.GBK
	case "big5", "cp950", "windows950":
		return traditionalchinese.Big5
	}
	for _, table := range charmap.All {
		name := canonical(fmt.Sprint(table))
		page, numbered := strings.CutPrefix(strings.Replace(name, "ibmcodepage", "windows", 1), "windows")
		if name == key || numbered && (key == "cp"+page || key == "ibm"+page) {
			return table
		}
	}
	return nil
}

func decodeASCII(text string) (rune, int) {
	if text[0] >= utf8.RuneSelf {
		return malformed, 1
	}
	return rune(text[0]), 1
}

// decodeUTF8 counts the longest start of a valid sequence as one error, as Unicode recommends.
func decodeUTF8(text string) (rune, int) {
	char, size := utf8.DecodeRuneInString(text)
	if char != utf8.RuneError || size > 1 {
		return char, size
	}
	for size < len(text) && !utf8.FullRuneInString(text[:size+1]) {
		size++
	}
	return malformed, size
}

// wellFormed puts the replacement character for each error in UTF-8 text.
func wellFormed(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	var mended []byte
	for text != "" {
		char, size := decodeUTF8(text)
		mended, text = utf8.AppendRune(mended, char), text[size:]
	}
	return string(mended)
}

func utf16Decoder(order binary.ByteOrder) decoder {
	return func(text string) (rune, int) {
		if len(text) < 2 {
			return malformed, len(text)
		}
		first := rune(order.Uint16(bytesOf(text)))
		switch {
		case !utf16.IsSurrogate(first):
			return first, 2
		case first >= 0xdc00:
			return malformed, 2
		case len(text) < 4:
			return malformed, len(text)
		}
		if char := utf16.DecodeRune(first, rune(order.Uint16(bytesOf(text[2:])))); char != utf8.RuneError {
			return char, 4
		}
		return malformed, 2
	}
}

func utf32Decoder(order binary.ByteOrder) decoder {
	return func(text string) (rune, int) {
		if len(text) < 4 {
			return malformed, len(text)
		}
		if char := rune(order.Uint32(bytesOf(text))); utf8.ValidRune(char) {
			return char, 4
		}
		return malformed, 4
	}
}

// tableDecoder finds the size of each character by offering the table ever more bytes.
func tableDecoder(table *encoding.Decoder) decoder {
	var decoded [16]byte
	return func(text string) (rune, int) {
		for size := 1; size <= len(text); size++ {
			written, read, _ := table.Transform(decoded[:], bytesOf(text[:size]), false)
			if read == 0 {
				continue
			}
			char, width := utf8.DecodeRune(decoded[:written])
			switch {
			case char != utf8.RuneError:
				return char, read
			case written > width: // the bytes after the first began a character of their own
				return malformed, 1
			}
			return malformed, read
		}
		return malformed, len(text)
	}
}

// findEncoder returns the function that appends a character in an output encoding.
func findEncoder(name string) func([]byte, rune) []byte {
	switch name {
	case "UTF-16-BE":
		return func(text []byte, char rune) []byte {
			var units [2]uint16
			for _, unit := range utf16.AppendRune(units[:0], char) {
				text = binary.BigEndian.AppendUint16(text, unit)
			}
			return text
		}
	case "UTF-32-BE":
		return func(text []byte, char rune) []byte {
			if !utf8.ValidRune(char) {
				char = utf8.RuneError
			}
			return binary.BigEndian.AppendUint32(text, uint32(char))
		}
	}
	return utf8.AppendRune
}
