package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/runnel-ml/runnel/internal/exec"
)

// maxNameShown keeps the end of a node's name, after the scopes that inlining adds.
const maxNameShown = 60

func shortName(text string) string {
	if letters := []rune(text); len(letters) > maxNameShown {
		text = "..." + string(letters[len(letters)-maxNameShown+3:])
	}
	return name(text)
}

func title(step exec.StepInfo) string { return name(strings.TrimSpace(step.Op + " " + step.Detail)) }

func indentedTitle(step exec.StepInfo) string { return strings.Repeat("  ", step.Depth) + title(step) }

func outputs(step exec.StepInfo) string {
	const most = 3
	if len(step.Outputs) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(step.Outputs[:most-1], " "), len(step.Outputs)-most+1)
	}
	return strings.Join(step.Outputs, " ")
}

// Plan prints one step a line, with those of loops and branches indented.
func Plan(w io.Writer, steps []exec.StepInfo) error {
	return columns(w, func(out io.Writer) {
		fmt.Fprintln(out, "step\top\tuses\toutputs\tnode")
		for _, step := range steps {
			uses := fmt.Sprint(step.Inputs[:min(len(step.Inputs), 4)])
			if uses = strings.Trim(uses, "[]"); len(step.Inputs) > 4 {
				uses += " ..."
			}
			fmt.Fprintf(out, "%d\t%s\t%s\t%s\t%s\n", step.ID, indentedTitle(step), uses, outputs(step), shortName(step.Name))
		}
	})
}

type stepJSON struct {
	ID      int      `json:"id"`
	Depth   int      `json:"depth"`
	Node    string   `json:"node"`
	Op      string   `json:"op"`
	Detail  string   `json:"detail,omitempty"`
	Uses    []int    `json:"uses"`
	Outputs []string `json:"outputs"`
	Flops   float64  `json:"flops,omitempty"`
}

func describeStep(s exec.StepInfo) stepJSON {
	return stepJSON{s.ID, s.Depth, s.Name, s.Op, s.Detail, list(s.Inputs), list(s.Outputs), s.Flops}
}

// PlanJSON is Plan for programs.
func PlanJSON(w io.Writer, steps []exec.StepInfo) error {
	described := make([]stepJSON, len(steps))
	for i, step := range steps {
		described[i] = describeStep(step)
	}
	return JSON(w, described)
}

// PlanDot prints a Graphviz graph, with a box round each loop, branch or call.
func PlanDot(w io.Writer, steps []exec.StepInfo) error {
	out := bufio.NewWriter(w)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")
	fmt.Fprintln(out, "digraph plan {\nnode [shape=box, style=rounded, fontname=Helvetica, fontsize=10];")
	for i, step := range steps {
		nextDepth := 0
		if i+1 < len(steps) {
			nextDepth = steps[i+1].Depth
		}
		for level := step.Depth; level < nextDepth; level++ {
			fmt.Fprintf(out, "subgraph cluster_%d_%d {\n", step.ID, level)
		}
		fmt.Fprintf(out, `s%d [label="%s\n%s\n%s"];`+"\n",
			step.ID, escape.Replace(title(step)), escape.Replace(shortName(step.Name)), outputs(step))
		fmt.Fprint(out, strings.Repeat("}\n", max(0, step.Depth-nextDepth)))
	}
	for _, step := range steps {
		for _, input := range step.Inputs {
			fmt.Fprintf(out, "s%d -> s%d;\n", input, step.ID)
		}
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

// Trace writes one run in the Trace Event format, which Perfetto and Chrome open.
func Trace(w io.Writer, timings []exec.StepTiming) error {
	type event struct {
		Name     string   `json:"name"`
		Phase    string   `json:"ph"`
		Process  int      `json:"pid"`
		Thread   int      `json:"tid"`
		Start    float64  `json:"ts"`
		Duration float64  `json:"dur"`
		Args     stepJSON `json:"args"`
	}
	events := make([]event, len(timings))
	for i, t := range timings {
		events[i] = event{title(t.StepInfo), "X", 1, 1, microseconds(t.Start), microseconds(t.Duration), describeStep(t.StepInfo)}
	}
	return json.NewEncoder(w).Encode(map[string][]event{"traceEvents": events})
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
