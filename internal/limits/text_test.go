package limits

import "testing"

func TestCheckText(t *testing.T) {
	bounds := Set{Nesting: 2}
	for text, fits := range map[string]bool{
		`a { b < > } a { b { } }`:   true,
		`a { b < c { } > }`:         false,
		`a: "{{{" b: '<<<' # {{{`:   true,
		`a: "\"{{{" b: '"{{{'`:      true,
		`a: "\\" b { b { b { } } }`: false,
		"# \" \\\n a { a { a {":     false,
		`a { a { b: "}" a { } } }`:  false,
	} {
		if err := bounds.CheckText([]byte(text)); (err == nil) != fits {
			t.Errorf("%q gave %v", text, err)
		}
	}
}
