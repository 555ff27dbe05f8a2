package jpeg

import (
	"bytes"
	"errors"
	"image"
	gojpeg "image/jpeg"
	"math/rand/v2"
	"testing"
)

func decodeGrey(data []byte, o Options) ([]byte, error) {
	d, err := NewDecoder(data)
	if err != nil {
		return nil, err
	}
	o.Channels, o.Ratio = 1, 1
	o.Height, o.Width, _ = d.Size(1)
	pixels := make([]byte, o.Height*o.Width)
	return pixels, d.Decode(pixels, o)
}

// noiseFile returns 64x64 grey pixels as image/jpeg writes them, and as it reads them back.
func noiseFile(t *testing.T) (data, pixels []byte) {
	picture := image.NewGray(image.Rect(0, 0, 64, 64))
	_, _ = rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	var file bytes.Buffer
	if err := gojpeg.Encode(&file, picture, nil); err != nil {
		t.Fatal(err)
	}
	decoded, err := gojpeg.Decode(bytes.NewReader(file.Bytes()))
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), decoded.(*image.Gray).Pix
}

func TestAgreesWithAnotherDecoder(t *testing.T) {
	data, want := noiseFile(t)
	for accurate, tolerance := range map[bool]int{true: 1, false: 4} {
		got, err := decodeGrey(data, Options{Accurate: accurate})
		if err != nil {
			t.Fatal(err)
		}
		for i := range want {
			if off := int(got[i]) - int(want[i]); max(off, -off) > tolerance {
				t.Fatalf("accurate=%v: pixel %d is %d, want %d", accurate, i, got[i], want[i])
			}
		}
	}
}

func TestTruncatedFile(t *testing.T) {
	data, _ := noiseFile(t)
	whole, _ := decodeGrey(data, Options{})
	cut := data[:len(data)*3/4]
	if _, err := decodeGrey(cut, Options{MinFraction: 1}); !errors.Is(err, errTruncated) {
		t.Errorf("got %v, want %v", err, errTruncated)
	}
	for last, o := range map[byte]Options{0: {MinFraction: 0.5}, 128: {MinFraction: 1, Recover: true}} {
		got, err := decodeGrey(cut, o)
		if err != nil || !bytes.Equal(got[:len(got)/2], whole[:len(got)/2]) || got[len(got)-1] != last {
			t.Errorf("%+v: want the top half intact and %d at the end; the error is %v", o, last, err)
		}
	}
}

func TestFittedCodesAreShortEnough(t *testing.T) {
	var frequencies [256]int
	const symbols = 30
	for i := range symbols { // Huffman's own code for these is 30 bits deep
		frequencies[i] = 1 << i
	}
	if b := fittedCodebook(&frequencies); len(b.symbols) != symbols || newDecodingTable(b) == nil {
		t.Errorf("%v is not a prefix code for all %d symbols", b, symbols)
	}
}
