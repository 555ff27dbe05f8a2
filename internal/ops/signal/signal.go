// Package signal holds Fourier transforms and audio ops.
package signal

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(fourierOps()...)
	r.Add([]kernel.Op{
		{Name: "AudioSpectrogram", Shape: spectrogramShape, Run: spectrogram},
		{Name: "Mfcc", Shape: mfccShape, New: newMfcc},
		{Name: "DecodeWav", Shape: decodeWavShape, Run: decodeWav},
		{Name: "EncodeWav", Shape: encodeWavShape, Run: encodeWav},
	}...)
}
