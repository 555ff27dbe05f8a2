package optest

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// CorpusDir returns a folder of the corpora that RUNNEL_CORPUS names, or skips the test.
func CorpusDir(tb testing.TB, name string) string {
	tb.Helper()
	root := os.Getenv("RUNNEL_CORPUS")
	if root == "" {
		tb.Skip("RUNNEL_CORPUS is not set")
	}
	return filepath.Join(root, name)
}

// Recorded is one case of the op corpus: what TensorFlow gave for some inputs.
type Recorded struct {
	ID         string
	Op         string
	Attrs      map[string][]byte
	AttrsText  string `json:"attrs_text"`
	Inputs     []recordedTensor
	Outputs    []recordedTensor
	Upstream   []recordedTensor
	Gradients  []recordedTensor
	Rtol, Atol float64
	Error      string
	Message    string
}

type recordedTensor struct {
	DType   string
	Shape   []int
	Data    *[]byte
	Strings *[][]byte
}

// ReadRecorded reads one op's file of the corpus.
func ReadRecorded(path string) ([]Recorded, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	var cases []Recorded
	for decoder := json.NewDecoder(unzipped); ; {
		var c Recorded
		if err := decoder.Decode(&c); errors.Is(err, io.EOF) {
			return cases, nil
		} else if err != nil {
			return nil, err
		}
		cases = append(cases, c)
	}
}

// Decode returns the case's attributes and inputs.
func (c Recorded) Decode() (map[string]*pb.AttrValue, Tensors, error) {
	attrs := map[string]*pb.AttrValue{}
	for name, encoded := range c.Attrs {
		attrs[name] = new(pb.AttrValue)
		if err := proto.Unmarshal(encoded, attrs[name]); err != nil {
			return nil, nil, err
		}
	}
	inputs, err := decodeTensors(c.Inputs)
	return attrs, inputs, err
}

// Check runs the case, and says how the result differs from TensorFlow's.
func (c Recorded) Check(registry *kernel.Registry) error {
	return c.CheckWith(func(n *kernel.Node, inputs Tensors) (Tensors, error) { return With(nil, registry).execute(n, inputs) })
}

// CheckWith is Check for another way to run a node.
func (c Recorded) CheckWith(run func(n *kernel.Node, inputs Tensors) (Tensors, error)) error {
	attrs, inputs, err := c.Decode()
	if err != nil {
		return err
	}
	want, err := decodeTensors(c.Outputs)
	if err != nil {
		return err
	}
	code := status.OK
	for c.Error != "" && code.String() != c.Error && code <= status.Unauthenticated {
		code++
	}
	var got Tensors
	n, err := opdef.Bind(opdef.Lookup(c.Op), c.Op, attrs)
	if err == nil {
		got, err = run(n, inputs)
	}
	if err := judge(got, err, want, code, c.Rtol, c.Atol); err != nil {
		return fmt.Errorf("%w\n  attributes: %s\n  inputs: %v\n  %s", err, c.AttrsText, inputs, c.Message)
	}
	for i, output := range c.Outputs {
		if !got[i].Shape().Equal(output.Shape) {
			return fmt.Errorf("output %d has shape %v, want %v", i, got[i].Shape(), output.Shape)
		}
	}
	return nil
}

// decodeTensors gives nil for an output that TensorFlow leaves unwritten.
func decodeTensors(recorded []recordedTensor) (Tensors, error) {
	tensors := make(Tensors, len(recorded))
	for i, r := range recorded {
		message := &pb.TensorProto{Dtype: pb.DataType(pb.DataType_value[r.DType]), TensorShape: tensor.Ranked(r.Shape...).Proto()}
		switch {
		case r.Data != nil:
			message.TensorContent = *r.Data
		case r.Strings != nil:
			message.StringVal = *r.Strings
		default:
			continue
		}
		var err error
		if tensors[i], err = tensor.FromProto(message); err != nil {
			return nil, err
		}
	}
	return tensors, nil
}
