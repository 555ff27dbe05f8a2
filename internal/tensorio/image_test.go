package tensorio

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"testing"

	"github.com/runnel-ml/runnel/internal/tensor"
)

// ramp paints a picture of 3x2 greys, from 0 to 255 in reading order, and returns it as a PNG.
func ramp(t testing.TB, picture draw.Image, alpha uint8) string {
	for i := range 6 {
		grey := uint8(51 * i)
		picture.Set(i%3, i/3, color.NRGBA{grey, grey, grey, alpha})
	}
	return encodePNG(t, picture)
}

func encodePNG(t testing.TB, picture image.Image) string {
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

var rampBounds = image.Rect(0, 0, 3, 2)

func exif(value byte) string {
	return "MM\x00*\x00\x00\x00\x08\x00\x01" + "\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(value) + "\x00\x00"
}

func chunk(kind, data string) string {
	length := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	return string(binary.BigEndian.AppendUint32(append(length, kind+data...), crc32.ChecksumIEEE([]byte(kind+data))))
}

const pngHeaderEnd = 33

func TestImageKindsAgree(t *testing.T) {
	var greys color.Palette
	for i := range 6 {
		greys = append(greys, color.Gray{Y: uint8(255 - 51*i)})
	}
	input, want := takes(tensor.Float32, -1, 2, 3, 1), "x:float32[1,2,3,1]{0 0.2 0.4 0.6 0.8 1}"
	checkReads(t, ".png", []readCase{
		{"grey", ramp(t, image.NewGray(rampBounds), 255), input, Options{}, want},
		{"16-bit", ramp(t, image.NewGray16(rampBounds), 255), input, Options{}, want},
		{"colour", ramp(t, image.NewRGBA(rampBounds), 255), input, Options{}, want},
		{"palette", ramp(t, image.NewPaletted(rampBounds, greys), 255), input, Options{}, want},
		{"alpha", ramp(t, image.NewNRGBA(rampBounds), 3), input, Options{}, want},
	})
}

func TestImageFitting(t *testing.T) {
	two := image.NewNRGBA(image.Rect(0, 0, 2, 1))
	two.Pix = []uint8{254, 0, 0, 255, 0, 100, 200, 50}
	ink := image.NewNRGBA(two.Rect)
	ink.Pix[3] = 255
	file := encodePNG(t, two)
	signedScale, err := ParseScale("-1..1")
	if err != nil {
		t.Fatal(err)
	}
	huge := pngSignature + chunk("IHDR", "\x00\x00\x40\x00\x00\x00\x40\x00\x08\x00\x00\x00\x00")
	checkReads(t, ".png", []readCase{
		{"own size", file, takes(tensor.Uint8, -1, -1, -1, 3), Options{}, "x:uint8[1,1,2,3]{254 0 0 0 100 200}"},
		{"channels first", file, takes(tensor.Uint8, 1, 3, 1, 2), Options{}, "x:uint8[1,3,1,2]{254 0 0 100 0 200}"},
		{"with alpha", file, takes(tensor.Uint8, 1, 2, 4), Options{}, "x:uint8[1,2,4]{254 0 0 255 0 100 200 50}"},
		{"shrunk and flat", file, takes(tensor.Int32, -1, 3), Options{}, "x:int32[1,3]{127 50 100}"},
		{"scaled", ramp(t, image.NewGray(rampBounds), 255), takes(tensor.Float32, 2, 3), Options{Scale: signedScale}, "x:float32[2,3]{-1 -0.6 -0.2 0.2 0.6 1}"},
		{"raw bytes", pngSignature, sentences, Options{}, `x:string[1]{"\x89PNG\r\n\x1a\n"}`},
		{"no fit", file, takes(tensor.Float32, -1, 7), Options{}, "does not fit an input of shape [?,7]"},
		{"only alpha", encodePNG(t, ink), takes(tensor.Float32, 1, 2, 1), Options{}, "transparency"},
		{"cut short", file[:len(file)-20], takes(tensor.Float32, 1, 2, 1), Options{}, "cut short"},
		{"huge", huge, takes(tensor.Float32, 1, 2, 1), Options{}, "16384x16384 is above the image-pixels limit"},
	})
}

func TestOrientation(t *testing.T) {
	file := ramp(t, image.NewGray(rampBounds), 255)
	var cases []readCase
	for i, want := range []string{
		"2,3]{0 1 2 3 4 5}", "2,3]{2 1 0 5 4 3}", "2,3]{5 4 3 2 1 0}", "2,3]{3 4 5 0 1 2}",
		"3,2]{0 3 1 4 2 5}", "3,2]{3 0 4 1 5 2}", "3,2]{5 2 4 1 3 0}", "3,2]{2 5 1 4 0 3}",
	} {
		tagged := file[:pngHeaderEnd] + chunk("eXIf", exif(byte(i+1))) + file[pngHeaderEnd:]
		cases = append(cases, readCase{fmt.Sprint(i + 1), tagged, takes(tensor.Uint8, -1, -1), Options{Scale: uniformScale(0, 5)}, "x:uint8[" + want})
	}
	checkReads(t, ".png", append(cases, readCase{"JPEG", turnedJPEG(t), takes(tensor.Uint8, -1, -1), Options{}, "x:uint8[3,2]{0 0 0 0 0 0}"}))
}

func turnedJPEG(t testing.TB) string {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, image.NewGray(rampBounds), &jpeg.Options{Quality: 100}); err != nil {
		t.Fatal(err)
	}
	segment := "Exif\x00\x00" + exif(6)
	return jpegSignature + "\xff\xe1\x00" + string(byte(2+len(segment))) + segment + file.String()[2:]
}

func FuzzImage(f *testing.F) {
	file := ramp(f, image.NewGray(rampBounds), 255)
	f.Add([]byte(file[:pngHeaderEnd] + chunk("eXIf", exif(5)) + file[pngHeaderEnd:]))
	f.Add([]byte(turnedJPEG(f)))
	fuzzFormat(f, ".png")
}
