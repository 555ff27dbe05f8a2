package op_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

type named = map[string]tf.Output

func loadModel(t *testing.T, dir string, tags ...string) *op.Model {
	m, err := op.LoadModel(t.Context(), dir, tags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func TestModelSignatures(t *testing.T) {
	s, m := eagerScope(t), loadModel(t, "../../testdata/grader")
	expect(t, s, "[2 -1]", m.Call(s, "rank_words", named{"words": op.Const(s, []string{"good", "other"})})["rank"])
	if shape := m.Signatures()["serving_default"].Inputs["features"].Shape.String(); shape != "[?, 3]" {
		t.Error(shape)
	}
	features := op.Const(s, [][]float32{{1, 1, 1}})
	for text, inputs := range map[string]named{
		"is missing":           nil,
		`no input "other"`:     {"features": features, "other": features},
		"must be float32[?,3]": {"features": num(s, 1)},
	} {
		s := eagerScope(t)
		m.Call(s, "", inputs)
		expectError(t, s.Err(), runnel.InvalidArgument, text)
	}
	_ = m.Close()
	m.Call(s, "", named{"features": features})
	expectError(t, s.Err(), runnel.FailedPrecondition, "closed")
}

// A step against the gradient lowers the loss by about the step's length times the gradient's square.
func TestModelsLearn(t *testing.T) {
	for _, traced := range []bool{false, true} {
		s, m := eagerScope(t), loadModel(t, "../../testdata/digits")
		const rate = 1e-6
		image := named{"image": op.Fill(s, op.Const(s, []int32{1, 28, 28, 1}), num(s, 0.5))}
		handles := op.Handles(m.Variables()...)
		step := func(s *op.Scope, _ outputs) outputs {
			tape := op.NewTape(s, handles...)
			loss := op.L2Loss(tape.Scope(), op.Log(tape.Scope(), m.Call(tape.Scope(), "", image)["scores"]))
			var squares outputs
			for i, gradient := range tape.Gradients(s, outputs{loss}, handles) {
				op.ResourceApplyGradientDescent(s, handles[i], num(s, rate), gradient)
				squares = append(squares, op.L2Loss(s, gradient))
			}
			return outputs{loss, op.AddN(s, squares)}
		}
		if f := op.NewFunction("step", step); traced {
			step = func(s *op.Scope, _ outputs) outputs { return f.Call(s) }
		}
		first, second := step(s, nil), step(s, nil)
		if s.Err() != nil {
			t.Fatal(s.Err())
		}
		value := func(o tf.Output) float64 { return float64(must(o.Tensor()).Value().(float32)) }
		fall, want := value(first[0])-value(second[0]), 2*rate*value(first[1])
		if want <= 0 || math.Abs(fall-want) > 0.1*want {
			t.Errorf("traced %t: the loss fell by %g, want about %g", traced, fall, want)
		}
	}
}

// The model rounds its input, so all that its gradient has comes from the custom ones.
func TestModelKeepsItsCustomGradients(t *testing.T) {
	m := loadModel(t, "../../internal/construct/testdata/custom_gradient")
	predict := func(s *op.Scope, in outputs) outputs { return outputs{m.Call(s, "", named{"x": in[0]})["output_0"]} }
	reverse := func(f op.Body) op.Body {
		return func(s *op.Scope, in outputs) outputs {
			tape := op.NewTape(s, in...)
			return tape.Gradients(s, f(tape.Scope(), in), in)
		}
	}
	traced := func(body op.Body) op.Body {
		f := op.NewFunction("f", body)
		return func(s *op.Scope, in outputs) outputs { return f.Call(s, in...) }
	}
	for name, derivative := range map[string]op.Body{
		"eager tape":         reverse(predict),
		"tape in a trace":    traced(reverse(predict)),
		"tape round a trace": reverse(traced(predict)),
		"symbolic":           traced(func(s *op.Scope, in outputs) outputs { return op.Gradients(s, predict(s, in), in) }),
		"forward": func(s *op.Scope, in outputs) outputs {
			a := op.NewAccumulator(s, in, constants(s, 1.0))
			return outputs{a.Tangent(predict(a.Scope(), in)[0])}
		},
	} {
		s := eagerScope(t)
		slope := derivative(s, constants(s, 0.7))
		if s.Err() != nil {
			t.Errorf("%s: %v", name, s.Err())
		} else if got, want := must(slope[0].Tensor()).Value().(float64), 36*math.Exp(1.7); math.Abs(got-want) > 1e-9 {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestGradientOfAnInteger(t *testing.T) {
	slopes := func(s *op.Scope, in outputs) outputs {
		y := op.Sum(s, op.Mul(s, op.Square(s, in[0]), op.Size(s, in[0])), op.Const(s, int32(0)))
		return op.Gradients(s, outputs{y, op.Square(s, in[1])}, in)
	}
	s := eagerScope(t)
	expect(t, s, "[12 -20] 3", op.NewFunction("slopes", slopes).Call(s, constants(s, []int32{3, -5}, 1.5)...)...)

	square := op.NewFunction("square", func(s *op.Scope, in outputs) outputs { return outputs{op.Square(s, in[0])} })
	s = op.NewScope()
	x := op.Placeholder(s, tf.Int32)
	op.Gradients(s, outputs{op.Add(s, x, square.Call(s, x)[0])}, outputs{x})
	expectError(t, s.Err(), runnel.Unimplemented, "gradient of an integer")
}

func TestMovingAveragesAreNotTrainable(t *testing.T) {
	if os.Getenv("RUNNEL_ZOO") == "" {
		t.Skip("RUNNEL_ZOO is not set")
	}
	dir := filepath.Join(os.Getenv("RUNNEL_ZOO"), "mobilenet_v2")
	model := loadModel(t, filepath.Join(dir, readCase(dir).Model))
	// Each of its 52 batch normalisations has a mean and a variance.
	if frozen := len(model.Variables()) - len(train.Trainable(model)); frozen != 104 {
		t.Errorf("%d variables are not trainable, want 104", frozen)
	}
}

type recording struct {
	Model, Signature string
	Tags             []string
	Inputs, Outputs  map[string]string
	Rtol, Atol       float64
}

func readCase(dir string) (c recording) {
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(dir, "case.json"))), &c); err != nil {
		panic(err)
	}
	return c
}

func readTensor(name string) *tensor.Tensor {
	content, encoded := must(os.ReadFile(name)), new(pb.TensorProto)
	if filepath.Ext(name) == ".npy" || proto.Unmarshal(content, encoded) != nil {
		return must(npy.Decode(content))
	}
	return must(tensor.FromProto(encoded))
}

func TestCorpusModelsAsFunctions(t *testing.T) {
	if os.Getenv("RUNNEL_CORPUS") == "" {
		t.Skip("RUNNEL_CORPUS is not set")
	}
	c := must(tf.NewContext(nil)) // one for all, since models share the names of their functions
	defer c.Close()
	for _, file := range must(filepath.Glob(filepath.Join(os.Getenv("RUNNEL_CORPUS"), "*", "*", "case.json"))) {
		dir := filepath.Dir(file)
		recorded := readCase(dir)
		if recorded.Signature == "" {
			continue
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			s, inputs := op.NewEagerScope(t.Context(), c), named{}
			for key, file := range recorded.Inputs {
				inputs[key] = op.Const(s, (*tf.Tensor)(binding.NewTensor(readTensor(filepath.Join(dir, file)))))
			}
			m := loadModel(t, filepath.Join(dir, recorded.Model), recorded.Tags...)
			signature, results := m.Signatures()[recorded.Signature], m.Call(s, recorded.Signature, inputs)
			if s.Err() != nil && len(inputs) < len(signature.Inputs) && len(recorded.Outputs) < len(signature.Outputs) {
				t.Skip("the case runs only a part of its signature")
			} else if s.Err() != nil {
				t.Fatal(s.Err())
			}
			for key, file := range recorded.Outputs {
				got := must((*binding.Tensor)(must(results[key].Tensor())).Open())
				if err := optest.Compare(got, readTensor(filepath.Join(dir, file)), recorded.Rtol, recorded.Atol); err != nil {
					t.Errorf("output %q: %v", key, err)
				}
			}
		})
	}
}
