package main

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	digits = "../../testdata/digits"
	seven  = "../../testdata/digit.png"
	labels = "../../testdata/digit_labels.txt"
)

func runnel(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut bytes.Buffer
	code = execute(t.Context(), args, &out, &errOut)
	return out.String(), errOut.String(), code
}

func succeed(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, code := runnel(t, args...)
	if code != exitOK {
		t.Fatalf("runnel %q exited with %d: %s", args, code, stderr)
	}
	return stdout
}

func succeedJSON[T any](t *testing.T, args ...string) (result T) {
	t.Helper()
	stdout := succeed(t, append(args, "--json")...)
	if err := json.Unmarshal([]byte(stdout), &result); err != nil {
		t.Fatalf("%v in %s", err, stdout)
	}
	return result
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, name, contents string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// sumGraph adds two vectors. Its names are as awkward as a graph's can be.
func sumGraph(t *testing.T) string {
	const placeholder = `op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
		attr { key: "shape" value { shape { dim { size: -1 } } } }`
	return writeFile(t, "sum.pbtxt", `versions { producer: 27 }
		node { name: "a" `+placeholder+` } node { name: "in/b" `+placeholder+` }
		node { name: "sum" op: "AddV2" input: "a" input: "in/b" attr { key: "T" value { type: DT_FLOAT } } }
		node { name: "minus" op: "Neg" input: "sum" attr { key: "T" value { type: DT_FLOAT } } }`)
}

func TestScoresMatchTensorFlow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a=b.NPY")
	if stdout := succeed(t, "run", digits, "--tags", "serve", "--signature", "serving_default", "-i", "image="+seven, "-o", "scores="+path); stdout != "" {
		t.Errorf("printed %q", stdout)
	}
	got, err := npy.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want, err := npy.ReadFile("../../testdata/digit_scores.npy")
	if err != nil {
		t.Fatal(err)
	}
	near := func(g, w float32) bool { return math.Abs(float64(g-w)) <= 1e-3*float64(w) }
	if !got.Shape().Equal(want.Shape()) || !slices.EqualFunc(tensor.Data[float32](got), tensor.Data[float32](want), near) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRankingAsJSON(t *testing.T) {
	type class struct {
		Index int
		Label string
		Score float64
	}
	best := succeedJSON[map[string][][]class](t, "run", digits, "-i", seven, "--labels", labels)["scores"][0]
	if len(best) != defaultTop || best[0].Index != 7 || best[0].Label != "seven" || best[0].Score < best[1].Score {
		t.Errorf("got %v", best)
	}
}

func TestWaysToFeedAndFetch(t *testing.T) {
	graph, archive := sumGraph(t), filepath.Join(t.TempDir(), "all.npz")
	both := []string{"-i", "a=[1, 2]", "-i", "in/b:0=" + writeFile(t, "b=c d.csv", "10\n20\n")}
	for want, args := range map[string][]string{
		"sum: float32[2]\n  [11 22]\n": append([]string{"-o", "sum"}, both...),
		`{"sum:0":[11,22]}` + "\n":     append([]string{"-o", "sum:0", "--json"}, both...),
		"minus: float32[1]\n  [-3]\n":  {"-o", "minus", "-i", "sum=[3]"},
		"":                             append([]string{"-o", "sum=" + archive}, both...),
	} {
		if got := succeed(t, append([]string{"run", graph}, args...)...); got != want {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
	wantAll(t, succeed(t, "run", graph, "-i", "sum="+archive), "[-11 -22]")
}

func TestFileNamedLikeAnInput(t *testing.T) {
	graph := sumGraph(t)
	t.Chdir(filepath.Dir(writeFile(t, "a=1.json", `{"a": [1], "in/b": [2]}`)))
	wantAll(t, succeed(t, "run", graph, "-i", "a=1.json"), "[-3]")
}

func TestErrors(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out.npy")
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"walk"}, exitUsage, "unknown command"},
		{[]string{"completion", "csh"}, exitUsage, "unknown command"},
		{[]string{"help", "nope"}, exitUsage, "unknown command"},
		{[]string{"run", digits, "-i", "image="}, exitUsage, "names no file"},
		{[]string{"run"}, exitUsage, "want one MODEL"},
		{[]string{"run", digits, "--fast"}, exitUsage, "runnel run --help"},
		{[]string{"run", digits, "--top", "0"}, exitUsage, "whole number"},
		{[]string{"run", digits, "--scale", "big"}, exitUsage, "0..255"},
		{[]string{"run", digits, "--memory-limit", "lots"}, exitUsage, "512MB"},
		{[]string{"run", digits, "-i", seven, "-i", seven}, exitUsage, "twice"},
		{[]string{"run", digits, "-i", seven, "-o", "scores=out.xls"}, exitUsage, ".npy"},
		{[]string{"bench", digits, "--duration", "0s"}, exitUsage, "--duration"},
		{[]string{"inspect", digits, "--scale", "0..1"}, exitUsage, "--scale needs --plan"},

		{[]string{"run", "absent\x1b[2J"}, exitFailure, `absent\x1b[2J`},
		{[]string{"run", digits, "-o", out}, exitFailure, "image"},
		{[]string{"run", digits, "-i", "picture=" + seven}, exitFailure, "image"},
		{[]string{"run", digits, "-i", seven, "-o", "score=" + out}, exitFailure, "scores"},
		{[]string{"run", digits, "-i", "[[1, 2, 3]]", "-o", out}, exitFailure, "[?,28,28,1]"},
		{[]string{"run", digits, "-i", seven, "--signature", "train"}, exitFailure, "serving_default"},
		{[]string{"run", digits, "-i", seven, "-o", out, "--labels", writeFile(t, "two", "a\nb\n")}, exitFailure, "2 labels"},
		{[]string{"run", digits, "-i", seven, "-o", out, "--timeout", "1ns"}, exitFailure, "timed out after 1ns [DEADLINE_EXCEEDED]"},
		{[]string{"bench", digits, "--duration", "1h", "--timeout", "1ms"}, exitFailure, "timed out after 1ms"},
		{[]string{"inspect", digits, "--plan", "--timeout", "1ns"}, exitFailure, "timed out after 1ns"},
		{[]string{"inspect", digits, "--signature", "train"}, exitFailure, "serving_default"},
		{[]string{"ops", "XlaCallModule"}, exitFailure, "Runnel lacks"},
		{[]string{"ops", "conv2"}, exitFailure, "Conv2D"},
	} {
		stdout, stderr, code := runnel(t, c.args...)
		if code != c.code || stdout != "" || !strings.Contains(stderr, c.want) {
			t.Errorf("%q: exit %d, printed %q and %q; want exit %d and %q", c.args, code, stdout, stderr, c.code, c.want)
		}
	}
	if files, _ := os.ReadDir(filepath.Dir(out)); len(files) > 0 {
		t.Errorf("failed runs left %v", files)
	}
}

func TestInspect(t *testing.T) {
	wantAll(t, succeed(t, "inspect", digits), "serve", "signature serving_default", "image   float32  [?,28,28,1]", "Conv2D", "has all")

	graph := writeFile(t, "odd.pbtxt", `node { name: "x" op: "Odd\033[2J" }`)
	wantAll(t, succeed(t, "inspect", graph), "missing from Runnel: 1\n  "+`"Odd\x1b[2J"`)

	info := succeedJSON[struct {
		Graphs []struct {
			Parameters int
			Signatures map[string]struct {
				Outputs map[string]struct{ Shape []int }
			}
		}
	}](t, "inspect", digits).Graphs[0]
	if shape := info.Signatures["serving_default"].Outputs["scores"].Shape; info.Parameters < 16938 || !slices.Equal(shape, []int{-1, 10}) {
		t.Errorf("got %+v", info)
	}
}

func TestBench(t *testing.T) {
	f := succeedJSON[struct {
		First  float64 `json:"first_answer_ms"`
		Median float64 `json:"median_ms"`
		P99    float64 `json:"p99_ms"`
		Peak   float64 `json:"peak_mb"`
		Runs   int
	}](t, "bench", digits, "--duration", "1ms", "--callers", "2", "--batch", "64")
	if f.First <= 0 || f.P99 <= 0 || f.P99 < f.Median || f.Peak < 1 || f.Runs < 10 {
		t.Errorf("got %+v", f)
	}
	wantAll(t, succeed(t, "bench", sumGraph(t), "--duration", "1ms", "-i", "a=[1, 2, 3]"), "median_ms")
}

func TestPlanProfileAndTrace(t *testing.T) {
	wantAll(t, succeed(t, "inspect", digits, "--plan", "--batch", "3"), "Conv", "float32[3,10]")
	wantAll(t, succeed(t, "inspect", digits, "--dot"), "digraph plan {", "s0 -> s1;")

	path := filepath.Join(t.TempDir(), "trace.json")
	wantAll(t, succeed(t, "bench", digits, "--duration", "1ms", "--profile", "--trace", path), "GFLOP/s", "100.0%", "median_ms")
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var trace struct{ TraceEvents []struct{ Name, Ph string } }
	steps := succeedJSON[[]struct{ Op string }](t, "inspect", digits, "--plan")
	if err := json.Unmarshal(text, &trace); err != nil || len(trace.TraceEvents) != len(steps) || trace.TraceEvents[0].Ph != "X" {
		t.Errorf("got %s, %v; want an event for each of %v", text, err, steps)
	}
}

func TestOps(t *testing.T) {
	wantAll(t, succeed(t, "ops"), "\n  Conv2D ", "\n  While ")
	wantAll(t, succeed(t, "ops", "matmul"), "MatMul (", "transpose_a", "bool = false", "float32")
}

func TestHelpVersionAndCompletion(t *testing.T) {
	wantAll(t, succeed(t), "Examples:", "inspect")
	wantAll(t, succeed(t, "version"), "runnel ", "kernels")
	wantAll(t, succeed(t, "completion", "bash"), "__start_runnel")
	wantAll(t, succeed(t, "__complete", "run", digits, "--signature", ""), "serving_default\n")
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int{"100": 100, "2kb": 2048, "1.5 GiB": 3 << 29, "1M": 1 << 20, "1MK": 0, "-1": 0, "NaN": 0, "": 0} {
		if got, err := limits.ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
}
