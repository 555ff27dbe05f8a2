package image_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/ops/image"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"google.golang.org/protobuf/proto"
)

// call is an op to run both here and in TensorFlow.
type call struct {
	Op     string
	Attrs  attrs
	Inputs map[string][2]any // by name: the type and the serialized tensor
	label  string
	in     ts
}

// askTensorFlow returns the first output of each call, or nil where TensorFlow fails.
func askTensorFlow(t *testing.T, calls []call) ts {
	for i, c := range calls {
		calls[i].Inputs = map[string][2]any{}
		for j, input := range c.in {
			message := must(input.Proto())
			calls[i].Inputs[opdef.Lookup(c.Op).InputArg[j].Name] = [2]any{message.Dtype, must(proto.Marshal(message))}
		}
	}
	python := exec.Command(os.Getenv("RUNNEL_TF_PYTHON"), "testdata/run_ops.py")
	python.Stdin = bytes.NewReader(must(json.Marshal(calls)))
	var answers [][]byte
	if err := json.Unmarshal(must(python.Output()), &answers); err != nil {
		t.Fatal(err)
	}
	outputs := make(ts, len(calls))
	for i, answer := range answers {
		var message pb.TensorProto
		if answer != nil && proto.Unmarshal(answer, &message) == nil {
			outputs[i] = must(tensor.FromProto(&message))
		}
	}
	return outputs
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sampleFiles reads the test images that come with Go, which cover the variants of each format.
func sampleFiles(pattern string) map[string]string {
	files, root := map[string]string{}, strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	for _, path := range must(filepath.Glob(filepath.Join(root, "src/image", pattern))) {
		files[filepath.Base(path)] = string(must(os.ReadFile(path)))
	}
	return files
}

func decoderCalls(h *optest.Harness) (calls []call) {
	add := func(label, op string, a attrs, file string, more ...*tensor.Tensor) {
		calls = append(calls, call{Op: op, Attrs: a, label: label, in: append(ts{tensor.Scalar(file)}, more...)})
	}
	files := sampleFiles("testdata/*.jpeg")
	delete(files, "video-001.progressive.truncated.jpeg") // libjpeg-turbo estimates its missing scans
	for _, size := range [][2]int{{1, 1}, {3, 4}, {9, 5}, {35, 50}} {
		files[fmt.Sprint("noise", size)] = text(h.Do("EncodeJpeg", attrs{"quality": 100}, noise(size[0], size[1], 3)))
	}
	for name, file := range files {
		for _, method := range []string{"", "INTEGER_ACCURATE"} {
			for _, ratio := range []int{1, 2, 4, 8} {
				add(name, "DecodeJpeg", attrs{"dct_method": method, "ratio": ratio}, file)
			}
		}
		add(name, "DecodeJpeg", attrs{"fancy_upscaling": false}, file)
		add(name, "DecodeJpeg", attrs{"channels": 1}, file)
		add(name, "ExtractJpegShape", nil, file)
		for _, window := range [][]int32{{5, 7, 20, 30}, {16, 32, 16, 16}, {3, 17, 9, 2}, {0, 0, 3, 3}, {30, 33, 1, 15}} {
			add(name, "DecodeAndCropJpeg", nil, file, tensor.Vector(window...))
		}
		add(name, "DecodeJpeg", nil, file[:len(file)*3/4])
		if strings.HasSuffix(name, "q50.420.jpeg") { // only the rows before the cut are the same
			add(name, "DecodeAndCropJpeg", attrs{"try_recover_truncated": true}, file[:len(file)*3/4], ints(0, 0, 40, 150))
		}
	}
	for name, file := range sampleFiles("png/testdata/pngsuite/*.png") {
		for _, channels := range []int{0, 1, 3, 4} {
			add(name, "DecodePng", attrs{"channels": channels}, file)
		}
		add(name, "DecodePng", attrs{"dtype": tensor.Uint16}, file)
	}
	for name, file := range sampleFiles("testdata/*.gif") {
		add(name, "DecodeGif", nil, file)
	}
	return calls
}

func TestCodecsMatchTensorFlow(t *testing.T) {
	if os.Getenv("RUNNEL_TF_PYTHON") == "" {
		t.Skip("RUNNEL_TF_PYTHON is not set")
	}
	h := optest.New(t, image.Register)
	calls := decoderCalls(h)
	for _, a := range []attrs{nil, {"quality": 30}, {"chroma_downsampling": false}, {"progressive": true}, {"optimize_size": true}} {
		for _, pixels := range (ts{noise(37, 22, 3), noise(18, 33, 3), noise(10, 17, 1)}) {
			calls = append(calls, call{Op: "EncodeJpeg", Attrs: a, in: ts{pixels}})
		}
	}
	for i, want := range askTensorFlow(t, calls) {
		c := calls[i]
		got, err := h.Try(c.Op, c.Attrs, c.in...)
		switch {
		case want == nil && status.CodeOf(err) == invalid:
			continue
		case want == nil:
			err = cmp.Or(err, errors.New("only TensorFlow refuses it"))
		case err == nil && c.Op == "EncodeJpeg": // the files may differ, but not their pixels
			err = optest.Compare(h.Do("DecodeJpeg", nil, got...)[0], h.Do("DecodeJpeg", nil, want)[0], 0, 0)
		case err == nil:
			err = optest.Compare(got[0], want, 0, 0)
		}
		if err != nil {
			t.Errorf("%s %s %v %v: %.70v", c.Op, c.label, c.Attrs, c.in[1:], err)
		}
	}
	t.Logf("compared %d calls", len(calls))
}
