package layout

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Join fills whole with parts side by side, each seen as a matrix with the given number of rows.
func Join(team *cpu.Team, whole *tensor.Tensor, parts []*tensor.Tensor, rows int) {
	joinJob{whole: whole, parts: parts, rows: rows}.run(team)
}

// Split is the inverse of Join: it fills parts from whole.
func Split(team *cpu.Team, parts []*tensor.Tensor, whole *tensor.Tensor, rows int) {
	joinJob{whole: whole, parts: parts, rows: rows, split: true}.run(team)
}

type joinJob struct {
	whole *tensor.Tensor
	parts []*tensor.Tensor
	rows  int
	split bool
}

var joinJobs sync.Pool

func (j joinJob) run(team *cpu.Team) {
	if j.whole.Len() == 0 {
		return
	}
	width := j.whole.Len() / j.rows
	if j.rows >= 4*team.Threads() || j.whole.Len() < runGrain*len(j.parts) {
		spread(&joinJobs, team, j.rows, cost(j.whole, width)+cost(j.whole, 0)*len(j.parts), j)
		return
	}
	at := 0 // too few rows to share out, so the threads share each part
	for _, part := range j.parts {
		n := part.Len() / j.rows
		if j.split {
			Copy(team, part, 0, j.whole, at, Axis{j.rows, n, width}, Axis{n, 1, 1})
		} else {
			Copy(team, j.whole, at, part, 0, Axis{j.rows, width, n}, Axis{n, 1, 1})
		}
		at += n
	}
}

// work takes a few rows at a time, which stay in cache while every part visits them.
func (j *joinJob) work(lo, hi int) {
	const bandElements = 8 << 10
	move, width := moverOf(j.whole), j.whole.Len()/j.rows
	for band := max(bandElements/width, 1); lo < hi; lo += band {
		rows, at := min(band, hi-lo), lo*width
		for _, part := range j.parts {
			n := part.Len() / j.rows
			if j.split {
				move.plane(part, lo*n, j.whole, at, Axis{rows, n, width}, Axis{n, 1, 1})
			} else {
				move.plane(j.whole, at, part, lo*n, Axis{rows, width, n}, Axis{n, 1, 1})
			}
			at += n
		}
	}
}
