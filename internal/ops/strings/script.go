package strings

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"
	"unicode"

	"github.com/runnel-ml/runnel/internal/kernel"
)

// scriptNames lists Unicode's scripts at the index of their code in ICU, with - for codes of no characters.
const scriptNames = `
Common Inherited Arabic Armenian Bengali Bopomofo Cherokee Coptic Cyrillic Deseret Devanagari Ethiopic Georgian
Gothic Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Kannada Katakana Khmer Lao Latin Malayalam Mongolian
Myanmar Ogham Old_Italic Oriya Runic Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Canadian_Aboriginal Yi Tagalog
Hanunoo Buhid Tagbanwa Braille Cypriot Limbu Linear_B Osmanya Shavian Tai_Le Ugaritic - Buginese Glagolitic
Kharoshthi Syloti_Nagri New_Tai_Lue Tifinagh Old_Persian Balinese Batak - Brahmi Cham - - - - Egyptian_Hieroglyphs -
- - Pahawh_Hmong Old_Hungarian - Javanese Kayah_Li - - Lepcha Linear_A Mandaic - Meroitic_Hieroglyphs Nko Old_Turkic
Old_Permic Phags_Pa Phoenician Miao - - - - - - Vai - Cuneiform - - Carian - Tai_Tham Lycian Lydian Ol_Chiki Rejang
Saurashtra SignWriting Sundanese - Meetei_Mayek Imperial_Aramaic Avestan Chakma - Kaithi Manichaean
Inscriptional_Pahlavi Psalter_Pahlavi - Inscriptional_Parthian Samaritan Tai_Viet - - Bamum Lisu - Old_South_Arabian
Bassa_Vah Duployan Elbasan Grantha - - Mende_Kikakui Meroitic_Cursive Old_North_Arabian Nabataean Palmyrene
Khudawadi Warang_Citi - - Mro Nushu Sharada Sora_Sompeng Takri Tangut - Anatolian_Hieroglyphs Khojki Tirhuta
Caucasian_Albanian Mahajani Ahom Hatran Modi Multani Pau_Cin_Hau Siddham Adlam Bhaiksuki Marchen Newa Osage - - -
Masaram_Gondi Soyombo Zanabazar_Square Dogra Gunjala_Gondi Makasar Medefaidrin Hanifi_Rohingya Sogdian Old_Sogdian
Elymaic Nyiakeng_Puachue_Hmong Nandinagari Wancho Chorasmian Dives_Akuru Khitan_Small_Script Yezidi Cypro_Minoan
Old_Uyghur Tangsa Toto Vithkuqi Kawi Nag_Mundari`

// The codes of a number that is no code point, and of a code point in no script.
const invalidScript, unknownScript = -1, 103

// scriptRange is consecutive code points of one script.
type scriptRange struct{ first, last, code int32 }

var scriptRanges = sync.OnceValue(func() (ranges []scriptRange) {
	for code, name := range strings.Fields(scriptNames) {
		table := unicode.Scripts[name]
		if table == nil {
			continue
		}
		add := func(first, last, stride int32) {
			if stride == 1 {
				ranges = append(ranges, scriptRange{first, last, int32(code)})
				return
			}
			for char := first; char <= last; char += stride {
				ranges = append(ranges, scriptRange{char, char, int32(code)})
			}
		}
		for _, r := range table.R16 {
			add(int32(r.Lo), int32(r.Hi), int32(r.Stride))
		}
		for _, r := range table.R32 {
			add(int32(r.Lo), int32(r.Hi), int32(r.Stride))
		}
	}
	slices.SortFunc(ranges, func(a, b scriptRange) int { return cmp.Compare(a.first, b.first) })
	return ranges
})

func script(c *kernel.Context) error {
	ranges, out := scriptRanges(), kernel.Out[int32](c, 0)
	for i, char := range kernel.In[int32](c, 0) {
		at := sort.Search(len(ranges), func(j int) bool { return ranges[j].last >= char })
		switch {
		case char < 0 || char > unicode.MaxRune:
			out[i] = invalidScript
		case at < len(ranges) && ranges[at].first <= char:
			out[i] = ranges[at].code
		default:
			out[i] = unknownScript
		}
	}
	return nil
}
