package construct

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
	"github.com/runnel-ml/runnel/internal/vfs"
)

func TestTensorFlowRunsTheExport(t *testing.T) {
	s := newSketch(t)
	x, v := s.constant(tensor.Vector(0.3, -0.2, 0.9)), s.variable("v")
	reads := s.call(counter(v))
	fetches := append(slices.Clone(reads), s.add(Spec{Op: "ReadVariableOp", Attrs: doubles(), Inputs: one(v), Controls: []*Node{reads[0].Node}}))
	labels := []string{"after", "before", "last write"}
	for name, program := range programs() {
		dx := s.gradient(program(s, x), x)
		fetches, labels = append(fetches, dx, s.gradient(s.op("Square", dx), x)), append(labels, name, name+", second order")
	}
	encoded, err := proto.Marshal(s.Def())
	s.must(err)
	path := filepath.Join(t.TempDir(), "graph.pb")
	s.must(os.WriteFile(path, encoded, 0o600))
	var theirs [][]float64
	s.must(json.Unmarshal(tftest.Run(t, "testdata/run_graph.py", append([]string{path}, mapSlice(fetches, Output.String)...)...), &theirs))
	sess := s.session()
	for i, fetch := range fetches {
		s.expect(labels[i], s.fetch(sess, nil, fetch), theirs[i]...)
	}
}

func TestSavedCustomGradients(t *testing.T) {
	s, dir := newSketch(t), "testdata/custom_gradient" // which custom_gradient.py wrote
	sess, meta, err := Config{}.LoadSavedModel(t.Context(), s.Graph, nil, dir, []string{"serve"})
	s.must(err)
	defer sess.Close()
	signature := meta.SignatureDef["serving_default"]
	x, err := s.Output(signature.Inputs["x"].GetName())
	s.must(err)
	y, err := s.Output(signature.Outputs["output_0"].GetName())
	s.must(err)
	want := 2 * 2 * 3 * math.Exp(1) * 3 * math.Exp(0.7)
	s.expect("once and again", s.fetch(sess, feeds{x: tensor.Scalar(0.7)}, s.gradient(y, x), s.gradient(y, x)), want, want)
}

// modelCase is the part of a corpus model's description that these tests use.
type modelCase struct {
	Model           string
	Inputs, Outputs map[string]string
	Tensors         map[string]string
}

func (s sketch) readCase(dir string) (c modelCase) {
	text, err := os.ReadFile(filepath.Join(dir, "case.json"))
	s.must(err)
	s.must(json.Unmarshal(text, &c))
	return c
}

// Most of these graphs record TensorFlow's shapes, with which the inferred ones must agree.
func TestCorpusGraphsImport(t *testing.T) {
	for _, corpus := range []string{"models", "features"} {
		cases, _ := filepath.Glob(filepath.Join(optest.CorpusDir(t, corpus), "*", "case.json"))
		for _, dir := range mapSlice(cases, filepath.Dir) {
			t.Run(filepath.Base(dir), func(t *testing.T) {
				s := newSketch(t)
				file, err := savedmodel.Read(vfs.Local{}, filepath.Join(dir, s.readCase(dir).Model))
				s.must(err)
				_, err = s.Import(file.MetaGraphs[0].GraphDef, ImportOptions{IgnoreColocation: true})
				s.must(err)
				for _, f := range s.Functions() {
					s.checkFunction(f)
				}
			})
		}
	}
}

func (s sketch) checkFunction(f *Function) {
	args := make([]fact, len(f.def.Signature.InputArg))
	for i, shape := range f.def.Attr[inputShapesAttr].GetList().GetShape() {
		args[i].Shape = tensor.PartialFromProto(shape)
	}
	body, err := site{Function: f, library: s.library}.instantiate(args)
	s.must(err)
	for _, n := range body.nodes[len(args):] {
		n.settle()
		s.must(n.infer())
	}
}

func zooDir(tb testing.TB, name string) string {
	zoo := os.Getenv("RUNNEL_ZOO")
	if zoo == "" {
		tb.Skip("RUNNEL_ZOO is not set")
	}
	return filepath.Join(zoo, name)
}

// A small step against the gradient g must lower the loss by about the step times |g|².
func TestGradientsOfLoadedModels(t *testing.T) {
	for _, name := range []string{"mlp", "dlrm", "lstm", "efficientnet_b0"} {
		t.Run(name, func(t *testing.T) {
			s, dir := newSketch(t), zooDir(t, name)
			c := s.readCase(dir)
			sess, _, err := Config{}.LoadSavedModel(t.Context(), s.Graph, nil, filepath.Join(dir, c.Model), []string{"serve"})
			s.must(err)
			defer sess.Close()
			given := feeds{}
			for key, file := range c.Inputs {
				input, err := s.Output(c.Tensors[key])
				s.must(err)
				given[input], err = npy.ReadFile(filepath.Join(dir, file))
				s.must(err)
			}
			y, err := s.Output(c.Tensors["output_0"])
			s.must(err)
			s.checkDescent(sess, given, y)
		})
	}
}

func (s sketch) checkDescent(sess *Session, given feeds, y Output) {
	squares := func(x Output) Output {
		return s.sum(s.op("Square", s.with("Cast", opdef.Values{"DstT": tensor.Float64}, x)))
	}
	loss := squares(y)
	variables := slices.DeleteFunc(distinct(y.Node.Inputs()), func(o Output) bool {
		dtype, _ := o.Content()
		return dtype != tensor.Float32
	})
	gradients, err := s.AddGradients("", one(loss), variables, nil)
	s.must(err)
	before := s.fetch(sess, given, loss, s.op("AddN", mapSlice(gradients, squares)...))
	values, err := s.try(sess, given, gradients...)
	s.must(err)
	drop := before[0] * 1e-3
	rate := s.constant(tensor.Scalar(float32(drop / before[1])))
	for i, v := range variables {
		s.run(sess, s.op("ResourceApplyGradientDescent", v, rate, s.constant(values[i])))
	}
	if got := before[0] - s.fetch(sess, given, loss)[0]; !(math.Abs(got/drop-1) < 0.05) {
		s.t.Errorf("the loss fell by %v, want %v", got, drop)
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, name := range []string{"mlp", "efficientnet_b0"} {
		dir := filepath.Join(zooDir(b, name), "model")
		b.Run(name+"/all", func(b *testing.B) {
			for s := newSketch(b); b.Loop(); {
				sess, _, err := Config{}.LoadSavedModel(b.Context(), NewGraph(), nil, dir, []string{"serve"})
				s.must(err)
				s.must(sess.Close())
			}
		})
		b.Run(name+"/import", func(b *testing.B) {
			s := newSketch(b)
			file, err := savedmodel.Read(vfs.Local{}, dir)
			for s.must(err); b.Loop(); s.must(err) {
				_, err = NewGraph().Import(file.MetaGraphs[0].GraphDef, ImportOptions{Lazy: true})
			}
			b.ReportMetric(float64(len(file.MetaGraphs[0].GraphDef.Node)), "nodes")
		})
	}
}
