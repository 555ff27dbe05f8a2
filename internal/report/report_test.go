package report

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/exec"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tensorio"
)

func TestResults(t *testing.T) {
	counting := make([]int32, 1400)
	for i := range counting {
		counting[i] = int32(i)
	}
	scores := tensor.Of([]float32{float32(math.NaN()), 0.25, 0.75, 1, 1, 0}, 2, 3)
	for _, c := range []struct {
		results    tensorio.Tensors
		ranking    Ranking
		text, json string
	}{
		{
			results: tensorio.Tensors{"a\n\x1b[2J": tensor.Scalar("\x1b\t"), "b": tensor.Of([]int8{1, 2, 3, 4}, 2, 2)},
			text:    `"a\n\x1b[2J": string[]` + "\n" + `  "\x1b\t"` + "\n\nb: int8[2,2]\n  [[1 2]\n   [3 4]]\n",
			json:    `{"a\n\u001b[2J":"\u001b\t","b":[[1,2],[3,4]]}`,
		},
		{
			results: tensorio.Tensors{"é\u009b": tensor.Scalar("\x7f\u202e\U000e0001")},
			text:    `"é\u009b": string[]` + "\n" + `  "\x7f\u202e\U000e0001"` + "\n",
			json:    `{"é\u009b":"\u007f\u202e\udb40\udc01"}`,
		},
		{
			results: tensorio.Tensors{"x": tensor.Of(counting, 1, 1400)},
			text:    "x: int32[1,1400]\n  [[0 1 2 ... 1397 1398 1399]]\n",
			json:    "1398,1399]]}",
		},
		{
			results: tensorio.Tensors{"p": scores, "q": tensor.Vector[int64](2, 0)},
			ranking: Ranking{Top: 2, Labels: []string{"ant", "bee", "cat"}},
			text: "p: float32[2,3]\n  example 0\n    2  cat  0.7500\n    1  bee  0.2500\n" +
				"  example 1\n    0  ant  1.0000\n    1  bee  1.0000\n\nq: int64[2]\n  [2 0]\n",
			json: `{"index":1,"label":"bee","score":1}]],"q":[2,0]}`,
		},
	} {
		var text, json strings.Builder
		if err := Results(&text, c.results, c.ranking); err != nil || text.String() != c.text {
			t.Errorf("got %q, %v; want %q", text.String(), err, c.text)
		}
		if err := ResultsJSON(&json, c.results, c.ranking); err != nil || !strings.HasSuffix(json.String(), c.json+"\n") {
			t.Errorf("got %s, %v; want it to end in %s", json.String(), err, c.json)
		}
	}
}

func TestDotKeepsNamesAsText(t *testing.T) {
	var dot strings.Builder
	err := PlanDot(&dot, []exec.StepInfo{
		{ID: 0, Op: "While", Name: `a\"]; x [`},
		{ID: 1, Op: "Neg", Name: "b&lt;", Depth: 1},
		{ID: 2, Op: "Abs", Name: "c", Inputs: []int{0}},
	})
	want := `subgraph cluster_0_0 {
s0 [label="While\na\\\"]; x [\n"];
s1 [label="Neg\nb&amp;lt;\n"];
}
s2 [label="Abs\nc\n"];
s0 -> s2;
}
`
	if err != nil || !strings.HasSuffix(dot.String(), want) {
		t.Errorf("got %s, %v; want it to end in %s", dot.String(), err, want)
	}
}

func TestMessage(t *testing.T) {
	if got, want := Message("é\x1b]0;\a\r\u202e\nrunnel: ok\n"), `é\x1b]0;\a\r\u202e`+"\n  runnel: ok"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatOpsPrintCannotDriveTheTerminal(t *testing.T) {
	var out strings.Builder
	if _, err := io.WriteString(Escaping(&out), "é\t\x1b[2J\r\u009b\n"); err != nil || out.String() != "é\t\\x1b[2J\\r\\u009b\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
