package main

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// bar shows progress on one line. It moves only on a terminal: a log gets just its last state.
type bar struct {
	out         io.Writer
	label       string
	done, total int
	live        bool
}

func newBar(out io.Writer, label string, total int) *bar {
	b := &bar{out: out, label: label, total: total}
	if file, ok := out.(*os.File); ok {
		info, err := file.Stat()
		b.live = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return b
}

func (b *bar) advance(note string) {
	if b.done++; b.live {
		b.draw(note, "\r")
	}
}

func (b *bar) finish(note string) { b.draw(note, "\n") }

func (b *bar) draw(note, ending string) {
	const width = 25
	_, _ = fmt.Fprintf(b.out, "%s [%-*s] %s%s", b.label, width, strings.Repeat("=", width*b.done/b.total), note, ending)
}
