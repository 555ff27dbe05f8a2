//go:build !linux && !darwin

package mutate

import "time"

var started = time.Now()

func processorTime() time.Duration { return time.Since(started) }

func fenced(size int) []byte { return make([]byte, size) }
