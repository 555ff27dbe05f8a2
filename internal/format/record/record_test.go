package record_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/record"
	"github.com/runnel-ml/runnel/internal/status"
)

func TestDamageIsDataLoss(t *testing.T) {
	file := record.Append(nil, []byte("content"))
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 4
		for _, damaged := range [][]byte{flipped, file[:max(i, 1)]} {
			if _, err := record.Read(bytes.NewReader(damaged)); !errors.Is(err, status.DataLoss) {
				t.Errorf("%q gave %v", damaged, err)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(record.Append(record.Append(nil, nil), []byte("second")))
	f.Fuzz(func(t *testing.T, file []byte) {
		_, _ = record.Read(bytes.NewReader(file))
		framed := bytes.NewReader(record.Append(nil, file))
		if got, err := record.Read(framed); err != nil || !bytes.Equal(got, file) {
			t.Errorf("got %q, %v", got, err)
		}
		if _, err := record.Read(framed); !errors.Is(err, io.EOF) {
			t.Errorf("the end gave %v", err)
		}
	})
}
