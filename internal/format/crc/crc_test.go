package crc_test

import (
	"bytes"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/crc"
)

func TestCheckValue(t *testing.T) {
	if got := crc.Of([]byte("123456789")); got != 0xe3069283 {
		t.Errorf("got %#x", got)
	}
}

func TestJoinEqualsOnePass(t *testing.T) {
	data := bytes.Repeat([]byte("an odd length"), 1000)
	for _, cut := range []int{0, 1, 255, 4096, len(data)} {
		if got := crc.Of(data[:cut]).Join(crc.Of(data[cut:]), len(data)-cut); got != crc.Of(data) {
			t.Errorf("cut at %d: got %#x, want %#x", cut, got, crc.Of(data))
		}
	}
}
