package exec

import (
	"slices"
	"unsafe"

	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// loop is one run of a v1 loop, which TensorFlow calls a frame. The whole graph is a loop of one trip.
type loop struct {
	*region
	id         uint64
	parent     *trip
	trips      []*trip // in flight, oldest first
	enters     int     // yet to arrive
	invariants []token // go to every trip
	deferred   []token // wait for a trip to finish before theirs may start
	exited     map[int]bool
	spare      *trip
}

// trip is one iteration of a loop: the tokens that each of its nodes has received.
type trip struct {
	loop     *loop
	number   int
	nodes    []nodeState
	inputs   []*tensor.Tensor
	active   int // tasks that are ready or running
	children map[*region]*loop
}

func (t *trip) position() rendezvous.Position {
	return rendezvous.Position{Frame: t.loop.id, Iteration: int64(t.number)}
}

type nodeState struct {
	waits   int
	dead    int // tokens that were
	chosen  int // of a Merge: its live input, plus one
	started bool
}

// token is the output of a step that has only one. A nil value is dead.
type token struct {
	step  int
	value *tensor.Tensor
}

// About what a trip and its loop take beside their nodes, and what a goroutine that waits does.
const tripBytes, waitBytes = 512, 8 << 10

func (s *scheduler) addTrip(l *loop, number int) *trip {
	t := l.spare
	if l.spare = nil; t == nil {
		t = &trip{loop: l, nodes: make([]nodeState, len(l.waits)), inputs: make([]*tensor.Tensor, l.inputs)}
		s.unreserved += tripBytes + len(l.waits)*int(unsafe.Sizeof(nodeState{})) + l.inputs*int(unsafe.Sizeof(t))
	}
	t.number, l.trips = number, append(l.trips, t)
	for i, waits := range l.waits {
		t.nodes[i] = nodeState{waits: waits}
	}
	for _, invariant := range l.invariants {
		s.send(t, invariant)
	}
	return t
}

func (s *scheduler) send(t *trip, tok token) {
	s.deliver(t, tok.step, []*tensor.Tensor{tok.value}, tok.value == nil)
}

func (s *scheduler) enter(from *trip, tok token) {
	inner := s.sites[tok.step].target
	l := from.children[inner]
	if l == nil {
		l = &loop{region: inner, id: from.position().Enter(inner.name), parent: from, enters: inner.enters, exited: map[int]bool{}}
		if from.children == nil {
			from.children = map[*region]*loop{}
		}
		from.children[inner] = l
		s.addTrip(l, 0)
	}
	if s.plan.Steps[tok.step].Node.Attr.Bool("is_constant") {
		l.invariants = append(l.invariants, tok)
		for _, t := range l.trips {
			s.send(t, tok)
		}
	} else {
		s.send(l.trips[0], tok)
	}
	l.enters--
	s.retire(l)
}

// exit passes a live value out. A dead one only says that this trip was not the last.
func (s *scheduler) exit(from *trip, tok token) {
	if l := from.loop; tok.value != nil && !l.exited[tok.step] {
		l.exited[tok.step] = true
		s.send(l.parent, tok)
	}
}

func (s *scheduler) nextIteration(from *trip, tok token) {
	l := from.loop
	switch next := from.number + 1 - l.trips[0].number; {
	case tok.value == nil: // the loop ends
	case next < len(l.trips):
		s.send(l.trips[next], tok)
	case len(l.trips) < l.parallel:
		s.send(s.addTrip(l, from.number+1), tok)
	default:
		l.deferred = append(l.deferred, tok)
	}
}

// retire frees the trips that can do no more, in order, and then the loop, if that was all of them, and so on outwards.
func (s *scheduler) retire(l *loop) {
	for l.parent != nil && l.enters == 0 && len(l.trips) > 0 {
		oldest, next := l.trips[0], l.trips[len(l.trips)-1].number+1
		if oldest.active > 0 || len(oldest.children) > 0 {
			return
		}
		clear(oldest.inputs)
		l.trips, l.spare = slices.Delete(l.trips, 0, 1), oldest
		if deferred := l.deferred; len(deferred) > 0 {
			l.deferred = nil
			t := s.addTrip(l, next)
			for _, tok := range deferred {
				s.send(t, tok)
			}
		}
		if len(l.trips) == 0 {
			s.leave(l)
			l = l.parent.loop
		}
	}
}

// leave ends a loop. The exits that never had a value are dead, as the loop itself was.
func (s *scheduler) leave(l *loop) {
	for _, exit := range l.exits {
		if !l.exited[exit] {
			s.send(l.parent, token{step: exit})
		}
	}
	delete(l.parent.children, l.region)
}
