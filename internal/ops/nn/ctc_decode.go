package nn

import (
	"cmp"
	"slices"
	"sort"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// A decoder's outputs are the indices of each path, then their values, then their shapes, and then the scores.
func ctcDecoderShape(s *kernel.Shapes) {
	logits, lengths, paths := logitsShape(s), s.Rank(1, 1), len(s.OutTypes)/3
	if !lengths.Compatible(logits[1:2]) {
		s.Check(status.Errorf(status.FailedPrecondition, "there are %d lengths for a batch of %d", lengths[0], logits[1]))
	}
	if blank := s.Attr.Int("blank_index"); logits[2] > 0 && (blank < -logits[2] || blank >= logits[2]) {
		s.Fail("blank_index %d is out of range for %d classes", blank, logits[2])
	}
	for i := range paths {
		s.Set(i, tensor.Unknown, 2)
		s.Set(paths+i, tensor.Unknown)
		s.Set(2*paths+i, 2)
	}
	s.Set(3*paths, s.Merge("the batch sizes", logits[1], lengths[0]), paths)
}

// labelBytes bounds what a decoded label takes, with its indices, in slices that grow by copying.
const labelBytes = 64

// decoding is a sequence of labels and its score.
type decoding struct {
	labels []int
	score  float64
}

func ctcDecoder[T tensor.Float](decode func(c *kernel.Context, logits [][]float64) ([]decoding, error)) kernel.Kernel {
	return func(c *kernel.Context) error {
		paths := len(c.Outputs) / 3
		scores, byPath := kernel.Out[T](c, 3*paths), make([][][]int, paths)
		for example, steps := range c.Ints(1) {
			if steps > c.In(0).Dim(0) {
				return status.Errorf(status.FailedPrecondition, "example %d has length %d, but the logits have %d steps", example, steps, c.In(0).Dim(0))
			}
			best, err := decode(c, sequenceOf[T](c.In(0), example, max(steps, 0)))
			if err != nil {
				return err
			}
			for i, d := range best {
				byPath[i], scores[example*paths+i] = append(byPath[i], d.labels), T(d.score)
			}
		}
		for i, sequences := range byPath {
			count := 0
			for _, labels := range sequences {
				count += len(labels)
			}
			if err := c.Admit(count * labelBytes); err != nil {
				return err
			}
			setSparseLabels(c, i, paths, sequences)
		}
		return nil
	}
}

func setSparseLabels(c *kernel.Context, path, paths int, sequences [][]int) {
	var indices, values []int64
	longest := 0
	for example, labels := range sequences {
		for i, label := range labels {
			indices, values = append(indices, int64(example), int64(i)), append(values, int64(label))
		}
		longest = max(longest, len(labels))
	}
	c.Set(path, tensor.Of(indices, len(values), 2))
	c.Set(paths+path, tensor.Vector(values...))
	c.Set(2*paths+path, tensor.Vector(int64(len(sequences)), int64(longest)))
}

func decodeGreedily(c *kernel.Context, logits [][]float64) ([]decoding, error) {
	var d decoding
	classes := c.In(0).Dim(2)
	blank, merge, previous := (c.Attr.Int("blank_index")+classes)%classes, c.Attr.Bool("merge_repeated"), -1
	for _, row := range logits {
		best := 0
		for class, logit := range row {
			if logit > row[best] {
				best = class
			}
		}
		if best != blank && (!merge || best != previous) {
			d.labels = append(d.labels, best)
		}
		d.score, previous = d.score-row[best], best
	}
	return []decoding{d}, nil
}

// odds is the log-probability of a prefix, and its parts that end in a blank and in the last label.
type odds struct{ total, blank, label float64 }

func impossible() odds { return odds{never(), never(), never()} }

// extension names a prefix by the shorter one that it continues.
type extension struct {
	parent *prefix
	label  int
}

// prefix is a sequence of labels, with its odds before and after the current step.
type prefix struct {
	extension
	before, now odds
}

func (p *prefix) alive() bool { return p != nil && p.now.total != never() }

// entry is the log-probability that an extension begins at this step, its label's own aside.
func (e extension) entry() float64 {
	if e.label == e.parent.label {
		return e.parent.before.blank
	}
	return e.parent.before.total
}

// beam is the most probable prefixes, best first.
type beam struct {
	width    int
	prefixes []*prefix
	known    map[extension]*prefix
	admitted int // prefixes
}

func (b *beam) admits(total float64) bool {
	return total > never() && (len(b.prefixes) < b.width || total > b.prefixes[b.width-1].now.total)
}

func (b *beam) insert(p *prefix) {
	if len(b.prefixes) == b.width {
		b.prefixes[b.width-1].now, b.prefixes = impossible(), b.prefixes[:b.width-1]
	}
	at := sort.Search(len(b.prefixes), func(i int) bool { return b.prefixes[i].now.total < p.now.total })
	b.prefixes = slices.Insert(b.prefixes, at, p)
}

// advance consumes one step's log-probabilities, of which the last is the blank's.
func (b *beam) advance(c *kernel.Context, row []float64) error {
	old, blank := b.prefixes, len(row)-1
	b.prefixes = make([]*prefix, 0, len(old))
	for _, p := range old {
		p.before = p.now
	}
	for _, p := range old {
		if c.Team.Cancelled() {
			return c.Interrupted()
		}
		if p.parent.alive() {
			p.now.label = logAdd(p.now.label, p.entry())
		}
		if p.parent != nil {
			p.now.label += row[p.label]
		}
		p.now.blank = p.before.total + row[blank]
		p.now.total = logAdd(p.now.blank, p.now.label)
		b.insert(p)
	}
	for _, p := range old {
		if !b.admits(p.before.total) {
			continue
		}
		for label, logProbability := range row[:blank] {
			if label%1024 == 0 {
				if err := b.check(c); err != nil {
					return err
				}
			}
			b.extend(extension{p, label}, logProbability)
		}
	}
	return nil
}

// check returns an error if the run is stopped, or the prefixes have outgrown its memory.
func (b *beam) check(c *kernel.Context) error {
	const prefixBytes, step = 160, 4096
	if c.Team.Cancelled() {
		return c.Interrupted()
	}
	if len(b.known) < b.admitted+step {
		return nil
	}
	b.admitted = len(b.known)
	return c.Admit(b.admitted * prefixBytes)
}

func (b *beam) extend(e extension, logProbability float64) {
	child, total := b.known[e], e.entry()+logProbability
	switch {
	case child.alive():
	case b.admits(total):
		if child == nil {
			child = &prefix{extension: e, before: impossible()}
			b.known[e] = child
		}
		child.now = odds{total, never(), total}
		b.insert(child)
	case child != nil: // as in TensorFlow, a prefix that has lost its place is not extended
		child.before = impossible()
	}
}

func searchBeam(c *kernel.Context, logits [][]float64) ([]decoding, error) {
	toLogProbabilities(logits)
	empty := &prefix{extension: extension{label: -1}, now: odds{0, 0, never()}}
	b := beam{c.Attr.Int("beam_width"), []*prefix{empty}, map[extension]*prefix{}, 0}
	for _, row := range logits {
		if err := b.advance(c, row); err != nil {
			return nil, err
		}
	}
	best := make([]decoding, c.Attr.Int("top_paths"))
	if len(best) > len(b.prefixes) {
		return nil, status.Invalidf("top_paths is %d, but a beam of width %d found only %d", len(best), b.width, len(b.prefixes))
	}
	for i := range best {
		if err := cmp.Or(c.Interrupted(), limits.Reserve(len(logits)*labelBytes)); err != nil {
			return nil, err
		}
		var labels []int
		for p := b.prefixes[i]; p.parent != nil; p = p.parent {
			labels = append(labels, p.label)
		}
		if slices.Reverse(labels); c.Attr.Bool("merge_repeated") {
			labels = slices.Compact(labels)
		}
		best[i] = decoding{labels, b.prefixes[i].now.total}
	}
	return best, nil
}
