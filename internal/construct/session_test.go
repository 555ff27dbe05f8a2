package construct

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestSessionsHaveTheirOwnState(t *testing.T) {
	s := newSketch(t)
	sess, v := s.session(), s.variable("v")
	read := s.read(v)
	s.run(sess, s.assign(v, s.number(10)))
	s.expect("before", s.fetch(sess, nil, read), 10)
	s.run(sess, s.op("AssignAddVariableOp", v, s.number(10)))
	s.expect("after", s.fetch(sess, nil, read), 20)
	_, err := s.try(s.session(), nil, read)
	s.refuses("another session", err, status.FailedPrecondition)
	_, err = s.try(sess, nil, read.Node.Output(1))
	s.refuses("no such output", err, status.OutOfRange)
	_, err = s.try(sess, nil, newSketch(t).number(1))
	s.refuses("another graph", err, status.InvalidArgument)
}

func TestCloseStopsABlockedRun(t *testing.T) {
	s := newSketch(t)
	types := opdef.Values{"component_types": []tensor.DType{tensor.Float64}}
	sess, blocked := s.session(), s.with("QueueDequeueV2", types, s.with("FIFOQueueV2", types))
	started := s.with("FIFOQueueV2", types)
	signal := s.op("QueueEnqueueV2", started, s.number(1))
	done := make(chan error)
	go func() {
		done <- sess.Run(t.Context(), Request{Fetches: one(blocked), Targets: []*Node{signal.Node}}, nil, make([]*tensor.Tensor, 1))
	}()
	s.fetch(sess, nil, s.with("QueueDequeueV2", types, started))
	s.must(sess.Close())
	s.refuses("blocked", <-done, status.Canceled)
	_, err := s.try(sess, nil, blocked)
	s.refuses("after closing", err, status.Canceled)
}

func TestBuildingWhileRunning(t *testing.T) {
	s := newSketch(t)
	sess, x := s.session(), s.placeholder("x", tensor.Float64)
	shared := s.call(func(s sketch, a []Output) []Output { return one(s.op("Square", s.op("Neg", a[0]))) }, x)[0]
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for i := range 10 {
				y := s.op("Mul", shared, s.number(float64(i)))
				s.expect("y and dy", s.fetch(sess, feeds{x: tensor.Scalar(3.0)}, y, s.gradient(y, x)), float64(9*i), float64(6*i))
			}
		})
	}
	workers.Wait()
}

func (s sketch) step(p *PartialRun, given feeds, fetches ...Output) ([]*tensor.Tensor, error) {
	request, fed, results := given.request(fetches)
	return results, p.Run(s.t.Context(), request, fed, results)
}

func TestPartialRun(t *testing.T) {
	s := newSketch(t)
	a, b, v := s.placeholder("a", tensor.Float64), s.placeholder("b", tensor.Float64), s.variable("v")
	bump := s.op("AssignAddVariableOp", v, a).Node
	noise := s.add(Spec{Op: "RandomUniform", Attrs: doubles(), Inputs: one(s.ints()), Controls: []*Node{bump}})
	routed := s.op("Switch", noise, s.op("Greater", a, s.number(0))).Node
	early := s.op("Merge", s.op("Neg", routed.Output(0)), s.op("Identity", routed.Output(1)))
	late := s.add(Spec{Op: "Add", Inputs: []Output{s.op("Merge", routed.Outputs()...), b}, Controls: []*Node{bump}})
	sess := s.session()
	s.run(sess, s.assign(v, s.number(0)))
	p, err := sess.NewPartialRun(Request{Feeds: []Output{a, b}, Fetches: []Output{early, late}, Targets: []*Node{s.op("AssignAddVariableOp", v, b).Node}})
	s.must(err)

	five, seven := feeds{a: tensor.Scalar(5.0)}, feeds{b: tensor.Scalar(7.0)}
	_, err = s.step(p, five, late)
	s.refuses("a fetch before its feed", err, status.InvalidArgument)
	drawn, err := s.step(p, five, early)
	s.must(err)
	_, err = s.step(p, five, late)
	s.refuses("the same feed again", err, status.InvalidArgument)
	sum, err := s.step(p, seven, late)
	s.must(err)
	s.expect("the same draw", tensor.Data[float64](sum[0]), tensor.Data[float64](drawn[0])[0]+7)
	s.expect("each update once", s.fetch(sess, nil, s.read(v)), 12)
	_, err = s.step(p, nil)
	s.refuses("after the last step", err, status.InvalidArgument)
}

func TestPartialRunThroughALoop(t *testing.T) {
	s := newSketch(t)
	a, b := s.placeholder("a", tensor.Float64), s.placeholder("b", tensor.Float64)
	exits := v1Loop(s, 3, func(s sketch, v []Output) []Output { return []Output{s.op("Add", v[0], v[0]), s.op("Neg", v[1])} }, a, a)
	sum := s.op("Add", exits[1], b)
	p, err := s.session().NewPartialRun(Request{Feeds: []Output{a, b}, Fetches: []Output{exits[0], sum}})
	s.must(err)
	doubled, err := s.step(p, feeds{a: tensor.Scalar(1.0)}, exits[0])
	s.must(err)
	total, err := s.step(p, feeds{b: tensor.Scalar(10.0)}, sum)
	s.must(err)
	s.expect("steps", append(tensor.Data[float64](doubled[0]), tensor.Data[float64](total[0])...), 8, 9)
}

func TestLoadSavedModel(t *testing.T) {
	s, dir := newSketch(t), t.TempDir()
	s.must(os.Mkdir(filepath.Join(dir, "variables"), 0o700))
	v, path := s.variable("v"), s.placeholder("path", tensor.String)
	keys, parts := s.constant(tensor.Vector("v")), s.constant(tensor.Vector(""))
	restore := s.assign(v, s.with("RestoreV2", opdef.Values{"dtypes": []tensor.DType{tensor.Float64}}, path, keys, parts))
	y := s.call(func(s sketch, _ []Output) []Output { return one(s.op("Square", s.read(v))) })[0]
	encoded, err := proto.Marshal(&pb.SavedModel{MetaGraphs: []*pb.MetaGraphDef{{
		MetaInfoDef: &pb.MetaGraphDef_MetaInfoDef{Tags: []string{"serve"}}, GraphDef: s.Def(),
		SaverDef: &pb.SaverDef{FilenameTensorName: "path:0", RestoreOpName: restore.Node.Name()},
	}}})
	s.must(err)
	s.must(os.WriteFile(filepath.Join(dir, "saved_model.pb"), encoded, 0o600))
	s.run(s.session(), s.op("SaveV2", s.constant(tensor.Scalar(filepath.Join(dir, "variables", "variables"))), keys, parts, s.number(3)))

	loaded := newSketch(t)
	_, _, err = Config{}.LoadSavedModel(t.Context(), loaded.Graph, nil, dir, []string{"train"})
	s.refuses("wrong tag", err, status.NotFound)
	_, _, err = Config{}.LoadSavedModel(t.Context(), loaded.Graph, nil, filepath.Join(dir, "elsewhere"), []string{"serve"})
	s.refuses("wrong folder", err, status.NotFound)
	sess, _, err := Config{}.LoadSavedModel(t.Context(), loaded.Graph, nil, dir, []string{"serve"})
	s.must(err)
	y, v = loaded.Node(y.Node.Name()).Output(0), loaded.Node(v.Node.Name()).Output(0)
	s.expect("value and gradient", s.fetch(sess, nil, y, loaded.gradient(y, v)), 9, 6)
	s.must(sess.Close())
}

func BenchmarkCachedRun(b *testing.B) {
	s := newSketch(b)
	x := s.placeholder("x", tensor.Float64)
	sess := s.session()
	request, fed, results := feeds{x: tensor.Scalar(1.0)}.request(one(s.op("Neg", x)))
	b.ReportAllocs()
	for b.Loop() {
		s.must(sess.Run(context.Background(), request, fed, results))
	}
}

func BenchmarkAddThenRun(b *testing.B) {
	s := newSketch(b)
	sess, x := s.session(), s.number(1)
	for b.Loop() {
		s.fetch(sess, nil, s.op("Neg", x))
	}
}
