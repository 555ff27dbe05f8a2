package image

import (
	"cmp"
	"math"
	"slices"

	"github.com/runnel-ml/runnel/internal/cpu"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func suppressionOps() []kernel.Op {
	ops := []kernel.Op{{Name: "CombinedNonMaxSuppression", Shape: combinedShape, Run: combinedSuppression}}
	for _, version := range []string{"", "V2", "V3", "V4", "V5", "WithOverlaps"} {
		ops = append(ops, kernel.Op{Name: "NonMaxSuppression" + version, Shape: suppressionShape, Run: suppression})
	}
	return ops
}

func takesOverlaps(n *kernel.Node) bool { return n.Op == "NonMaxSuppressionWithOverlaps" }

func suppressionShape(s *kernel.Shapes) {
	if count := s.Rank(1, 1)[0]; takesOverlaps(s.Node) {
		s.Want(0, count, count)
	} else {
		s.Want(0, count, 4)
	}
	for i := 2; i < s.NumInputs(); i++ {
		s.Scalars(i)
	}
	selected := tensor.Unknown
	if s.Attr.Bool("pad_to_max_output_size") {
		selected = s.Size(2)
	}
	for i := range s.OutTypes {
		s.Set(i, selected)
	}
	if last := len(s.OutTypes) - 1; last > 0 {
		s.Set(last)
	}
}

// intersectionOverUnion compares two boxes, each given by opposite corners.
func intersectionOverUnion(a, b []float32) float32 {
	aTop, aBottom := ordered(a[0], a[2])
	bTop, bBottom := ordered(b[0], b[2])
	aLeft, aRight := ordered(a[1], a[3])
	bLeft, bRight := ordered(b[1], b[3])
	if aBottom <= bTop || bBottom <= aTop || aRight <= bLeft || bRight <= aLeft {
		return 0
	}
	aArea, bArea := float32((aBottom-aTop)*(aRight-aLeft)), float32((bBottom-bTop)*(bRight-bLeft))
	if aArea <= 0 || bArea <= 0 {
		return 0
	}
	shared := float32((min(aBottom, bBottom) - max(aTop, bTop)) * (min(aRight, bRight) - max(aLeft, bLeft)))
	return shared / (aArea + bArea - shared)
}

func ordered(a, b float32) (low, high float32) {
	if b < a {
		return b, a
	}
	return a, b
}

// candidate is a box that has been compared with so many of those selected.
type candidate struct {
	box, compared int
	score         float32
}

// queue is a heap with the best score first and, among equals, the first box.
// Only the few boxes that are looked at are ever put in order.
type queue []candidate

func (q queue) before(i, j int) bool {
	return q[i].score > q[j].score || q[i].score == q[j].score && q[i].box < q[j].box
}

func (q queue) sink(i int) {
	for child := 2*i + 1; child < len(q); i, child = child, 2*child+1 {
		if child+1 < len(q) && q.before(child+1, child) {
			child++
		}
		if !q.before(child, i) {
			return
		}
		q[i], q[child] = q[child], q[i]
	}
}

// suppressor selects boxes greedily. With a positive sigma, overlap lowers a score and does not rule a box out.
type suppressor struct {
	most                        int
	maxOverlap, minScore, sigma float32
}

// choose selects among the boxes whose scores lie a stride apart.
func (s suppressor) choose(team *cpu.Team, scores []float32, stride int, overlap func(i, j int) float32) (selected []candidate) {
	var q queue
	for box := 0; box*stride < len(scores); box++ {
		if score := scores[box*stride]; score > s.minScore {
			q = append(q, candidate{box: box, score: score})
		}
	}
	for i := len(q)/2 - 1; i >= 0; i-- {
		q.sink(i)
	}
	for len(q) > 0 && len(selected) < s.most && !team.Cancelled() {
		best, alive := &q[0], true
		before := best.score
		for i := len(selected) - 1; i >= best.compared && alive; i-- {
			if shared := overlap(best.box, selected[i].box); s.sigma > 0 {
				best.score *= float32(math.Exp(float64(-0.5 / s.sigma * shared * shared)))
				alive = best.score > s.minScore
			} else {
				alive = shared <= s.maxOverlap
			}
		}
		if best.compared = len(selected); alive && best.score == before {
			selected, alive = append(selected, *best), false
		}
		if !alive {
			q[0], q = q[len(q)-1], q[:len(q)-1]
		}
		q.sink(0)
	}
	return selected
}

func (s suppressor) check(n *kernel.Node) error {
	switch {
	case s.most < 0:
		return status.Invalidf("max_output_size must not be negative, but is %d", s.most)
	case !takesOverlaps(n) && !(s.maxOverlap >= 0 && s.maxOverlap <= 1):
		return status.Invalidf("iou_threshold must be in [0, 1], but is %v", s.maxOverlap)
	case !(s.sigma >= 0):
		return status.Invalidf("soft_nms_sigma must not be negative, but is %v", s.sigma)
	}
	return nil
}

func suppression(c *kernel.Context) error {
	s := suppressor{most: c.Int(2), maxOverlap: c.Attr.Float("iou_threshold"), minScore: -math.MaxFloat32}
	for i, setting := range []*float32{&s.maxOverlap, &s.minScore, &s.sigma}[:len(c.Inputs)-3] {
		*setting = scalar(c, 3+i)
	}
	if err := s.check(c.Node); err != nil {
		return err
	}
	boxes, scores := tensor.Data[float32](tensor.Widen(c.In(0))), tensor.Data[float32](tensor.Widen(c.In(1)))
	overlap := func(i, j int) float32 { return intersectionOverUnion(boxes[4*i:], boxes[4*j:]) }
	if takesOverlaps(c.Node) {
		overlap = func(i, j int) float32 { return boxes[i*len(scores)+j] }
	}
	selected := s.choose(c.Team, scores, 1, overlap)
	size := len(selected)
	if c.Attr.Bool("pad_to_max_output_size") {
		size = s.most
	}
	indices, err := c.AllocZeros(0, size)
	if err != nil {
		return err
	}
	kept := make([]float32, len(selected))
	for i, choice := range selected {
		tensor.Data[int32](indices)[i], kept[i] = int32(choice.box), choice.score
	}
	if last := len(c.Outputs) - 1; last > 0 {
		kernel.Out[int32](c, last)[0] = int32(len(selected))
	}
	if len(c.Outputs) > 2 {
		out, err := c.AllocZeros(1, size)
		if err != nil {
			return err
		}
		writeFloats(out, 0, kept)
	}
	return c.Interrupted()
}

func combinedShape(s *kernel.Shapes) {
	scores := s.Rank(1, 3)
	boxes := s.Want(0, scores[0], scores[1], tensor.Unknown, 4)
	if boxes[2] != 1 {
		s.Merge("the numbers of classes in boxes and scores", boxes[2], scores[2])
	}
	s.Scalars(2, 3, 4, 5)
	perClass, total := s.Size(2), s.Size(3)
	if perClass == 0 || total == 0 {
		s.Fail("max_output_size_per_class and max_total_size must be positive")
	}
	if s.Attr.Bool("pad_per_class") {
		if perClass < 0 || scores[2] < 0 || total < 0 {
			total = tensor.Unknown
		} else if all := tensor.MulDims(perClass, scores[2]); all >= 0 {
			total = min(total, all)
		}
	}
	s.Set(0, boxes[0], total, 4)
	s.Set(1, boxes[0], total)
	s.Set(2, boxes[0], total)
	s.Set(3, boxes[0])
}

// detection is a box selected for a class.
type detection struct {
	box   []float32
	score float32
	class int
}

func combinedSuppression(c *kernel.Context) error {
	s := suppressor{most: c.Int(2), maxOverlap: scalar(c, 4), minScore: scalar(c, 5)}
	if err := s.check(c.Node); err != nil {
		return err
	}
	outBoxes, outScores, outClasses := kernel.Zeros[float32](c, 0), kernel.Zeros[float32](c, 1), kernel.Zeros[float32](c, 2)
	counts, room, clip := kernel.Zeros[int32](c, 3), c.OutShape(1)[1], c.Attr.Bool("clip_boxes")
	s.most = min(s.most, room)
	for image := 0; image < len(counts) && c.In(1).Len() > 0; image++ {
		found := s.detect(c.Team, c.In(0).Row(image), c.In(1).Row(image))
		counts[image] = int32(min(len(found), room))
		for i, d := range found[:counts[image]] {
			at := image*room + i
			outScores[at], outClasses[at] = d.score, float32(d.class)
			for j, x := range d.box {
				if clip {
					x = min(max(x, 0), 1)
				}
				outBoxes[4*at+j] = x
			}
		}
	}
	return c.Interrupted()
}

// detect suppresses each class of one image, and returns what is left with the best first.
func (s suppressor) detect(team *cpu.Team, boxes, scores *tensor.Tensor) []detection {
	corners, variants, classes := tensor.Data[float32](boxes), boxes.Dim(1), scores.Dim(1)
	byClass := make([][]detection, classes)
	team.For(classes, 20*scores.Dim(0), func(lo, hi int) {
		for class := lo; class < hi; class++ {
			box := func(i int) []float32 { return corners[4*(i*variants+class%variants):][:4] }
			overlap := func(i, j int) float32 { return intersectionOverUnion(box(i), box(j)) }
			for _, choice := range s.choose(team, tensor.Data[float32](scores)[class:], classes, overlap) {
				byClass[class] = append(byClass[class], detection{box(choice.box), choice.score, class})
			}
		}
	})
	found := slices.Concat(byClass...)
	slices.SortStableFunc(found, func(a, b detection) int { return cmp.Compare(b.score, a.score) })
	return found
}
