package wav

import (
	"slices"
	"testing"
)

func FuzzDecode(f *testing.F) {
	file, err := Encode([]float32{0.5, -1, 0.25, 0}, 2, 8000)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(file))
	f.Add(string(file[:36]) + "LIST\x01\x00\x00\x00x\x00" + string(file[36:]))
	f.Add(string(file[:len(file)-1]))
	samples := func(a Audio) (all []float32) {
		for i := range a.Frames * a.Channels {
			all = append(all, a.At(i/a.Channels, i%a.Channels))
		}
		return all
	}
	f.Fuzz(func(t *testing.T, file string) {
		audio, err := Decode(file)
		if err != nil || audio.Rate == 0 {
			return
		}
		encoded, err := Encode(samples(audio), audio.Channels, audio.Rate)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Decode(string(encoded))
		if err != nil || again.Rate != audio.Rate || again.Channels != audio.Channels || !slices.Equal(samples(again), samples(audio)) {
			t.Errorf("written and read again, %+v became %+v, %v", audio, again, err)
		}
	})
}
