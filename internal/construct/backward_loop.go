package construct

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// loop differentiates a While. It keeps each trip's values in lists, and a second While takes them
// off again, last first, as it carries the gradients of the variables back.
func (d *derivation) loop() (emit, error) {
	known, results := d.sites[1].loopFacts(d.args)
	step, err := d.forward(d.sites[1], known)
	if err != nil {
		return nil, err
	}
	test, err := d.sites[0].instantiate(known)
	if err != nil {
		return nil, err
	}
	if len(test.results) != 1 {
		return nil, errCondition(len(test.results))
	}
	carried, err := carriedVariables(step, d.wanted, mapSlice(d.upstream, flows))
	if err != nil || len(carried) == 0 {
		return func() []grad.Gradient { return nil }, err
	}
	b, gradients, err := backprop(step, carried, pick(known, carried), carried)
	if err != nil {
		return nil, err
	}
	body, err := denseResults(b, gradients, pick(step.params, carried))
	if err != nil {
		return nil, err
	}
	trip := &backwardTrip{captures: body.Captures()}
	if trip.function, err = body.finish("backward", trip.captures, body.results); err != nil {
		return nil, err
	}
	j := newJournal(d.node, test, step)
	sources, err := j.saveAll(trip, results)
	if err != nil {
		return nil, err
	}
	return func() []grad.Gradient {
		starts := mapSlice(carried, func(i int) grad.Value { return denseOrZeros(d.b, d.upstream[i], d.node.Output(i)) })
		return d.scatter(carried, trip.repeat(d.b, starts, d.fetch(sources)))
	}, d.extend([]*Body{test, step}, j.inputs, j.known)
}

// carriedVariables returns the variables that, after any number of trips, depend on a wanted input
// and bear on an output that has a gradient.
func carriedVariables(step *Body, wanted, flowing []bool) ([]int, error) {
	operations, err := step.operations(step.results)
	if err != nil {
		return nil, err
	}
	operations = slices.DeleteFunc(operations, (*grad.Operation).Stops)
	params, results := values(step.params), values(step.results)
	inputs := func(op *grad.Operation) []grad.Value { return op.Inputs }
	outputs := func(op *grad.Operation) []grad.Value { return op.Outputs }
	reached := spread(operations, wanted, params, results, inputs, outputs)
	slices.Reverse(operations)
	for i, bears := range spread(operations, flowing, results, params, outputs, inputs) {
		reached[i] = reached[i] && bears && grad.Differentiable(params[i].DType())
	}
	return where(reached, isTrue), nil
}

// spread marks more variables until a trip, from one end of the body to the other, reaches no new one.
func spread(operations []*grad.Operation, marked []bool, from, to []grad.Value, near, far func(*grad.Operation) []grad.Value) []bool {
	marked, reached := slices.Clone(marked), map[grad.ID]bool{}
	for grew := true; grew; {
		for _, v := range pick(from, where(marked, isTrue)) {
			reached[v.ID()] = true
		}
		for _, op := range operations {
			if slices.ContainsFunc(near(op), func(v grad.Value) bool { return reached[v.ID()] }) {
				for _, v := range far(op) {
					reached[v.ID()] = grad.Differentiable(v.DType())
				}
			}
		}
		grew = false
		for i, v := range to {
			if reached[v.ID()] && !marked[i] {
				marked[i], grew = true, true
			}
		}
	}
	return marked
}

// journal adds variables to a While: lists to which each trip appends a value.
type journal struct {
	node       *Node
	test, step *Body
	lists      map[Output]int // the variable that keeps each value
	inputs     []Output       // the new ones
	known      []fact
}

// newJournal starts from the lists that the loop has already.
func newJournal(n *Node, test, step *Body) *journal {
	j := &journal{node: n, test: test, step: step, lists: map[Output]int{}}
	for i, input := range n.Inputs() {
		if push := step.results[i].Node; input.Node.op == "EmptyTensorList" && push.op == "TensorListPushBack" && push.Inputs()[0] == step.params[i] {
			j.lists[step.resolve(push.Inputs()[1])] = i
		}
	}
	return j
}

// saveAll keeps the values that a backward trip needs and that vary. It returns the sources of
// the lists, of which there is at least one to count the trips by, and then of the other captures.
func (j *journal) saveAll(trip *backwardTrip, results []result) ([]source, error) {
	var lists, constants []source
	for _, v := range trip.captures {
		s := source{-1, -1, v}
		o, inside := v.(Output)
		if inside = inside && o.Node.graph == j.step.Graph; inside {
			s = source{arg: slices.Index(j.step.params, o), result: -1}
		}
		varies := inside && (s.arg < 0 || s.arg >= len(results) || results[s.arg].arg != s.arg)
		if trip.listed = append(trip.listed, varies); !varies {
			constants = append(constants, s)
			continue
		}
		list, err := j.save(o)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	if len(lists) > 0 {
		return append(lists, constants...), nil
	}
	tick, err := j.step.filler(j.test.results[0])
	if err != nil {
		return nil, err
	}
	list, err := j.save(tick)
	trip.captures, trip.listed, trip.ticks = append(trip.captures, tick), append(trip.listed, true), 1
	return append([]source{list}, constants...), err
}

func (j *journal) save(o Output) (source, error) {
	if i, found := j.lists[o]; found {
		return source{arg: -1, result: i}, nil
	}
	dtype := o.DType().Base()
	outer := &Builder{Graph: j.node.graph, Scope: j.node.name}
	empty := first(apply(outer, "EmptyTensorList", opdef.Values{"element_dtype": dtype},
		outer.Const(shapeTensor(o.Shape())), outer.Const(tensor.Scalar[int32](-1))))
	if outer.err != nil {
		return source{}, outer.err
	}
	if _, err := j.test.ParamLike("saved", empty); err != nil {
		return source{}, err
	}
	list, err := j.step.ParamLike("saved", empty)
	if err != nil {
		return source{}, err
	}
	push, err := j.step.Add(Spec{Op: "TensorListPushBack", Unique: true, Inputs: []Output{list, o}})
	if err != nil {
		return source{}, err
	}
	j.lists[o], j.step.results = len(j.step.results), append(j.step.results, push.Output(0))
	j.inputs, j.known = append(j.inputs, empty.(Output)), append(j.known, outline(empty))
	return source{arg: -1, result: j.lists[o]}, nil
}

// shapeTensor spells a shape as the list ops take it.
func shapeTensor(shape tensor.Partial) *tensor.Tensor {
	if !shape.Ranked {
		return tensor.Scalar[int32](-1)
	}
	return indexTensor(tensor.Int32, shape.Dims, tensor.Shape{len(shape.Dims)})
}

// backwardTrip is the gradient of one trip round a loop.
type backwardTrip struct {
	function *Function    // of the carried gradients and the captures
	captures []grad.Value // in the forward body
	listed   []bool       // which captures come from lists
	ticks    int          // how many captures at the end only count the trips
}

// repeat adds the backward loop. saved holds the lists, and then the other captures.
func (t *backwardTrip) repeat(b grad.Builder, starts, saved []grad.Value) []grad.Value {
	carried, listCount := len(starts), len(where(t.listed, isTrue))
	condition := func(body *Body, vars []grad.Value) ([]grad.Value, error) {
		b := body.Builder()
		left := first(apply(b, "TensorListLength", nil, vars[carried]))
		return apply(b, "Greater", nil, left, b.Const(tensor.Scalar[int32](0))), b.err
	}
	step := func(body *Body, vars []grad.Value) ([]grad.Value, error) {
		b, args, lists, constants := body.Builder(), slices.Clone(vars[:carried]), vars[carried:], saved[listCount:]
		var rest []grad.Value
		for i, capture := range t.captures {
			if !t.listed[i] {
				args, constants = append(args, constants[0]), constants[1:]
				continue
			}
			popped := apply(b, "TensorListPopBack", opdef.Values{"element_dtype": capture.DType().Base()},
				lists[len(rest)], b.Const(shapeTensor(capture.Shape())))
			args, rest = append(args, nth(popped, 1)), append(rest, first(popped))
		}
		return append(Call(b, t.function, args[:len(args)-t.ticks]...), rest...), b.err
	}
	return While(b, slices.Concat(starts, saved[:listCount]), condition, step)
}
