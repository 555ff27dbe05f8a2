package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/runnel-ml/runnel/internal/model"
)

// Model prints what a model's file holds.
func Model(w io.Writer, info *model.Info) error {
	return columns(w, func(out io.Writer) {
		for i, graph := range info.Graphs {
			if i > 0 {
				fmt.Fprintln(out)
			}
			printGraph(out, info.Format, graph)
		}
	})
}

func printGraph(out io.Writer, format string, graph model.GraphInfo) {
	fmt.Fprintf(out, "format\t%s\n", format)
	if graph.Producer != "" {
		fmt.Fprintf(out, "tensorflow\t%s\n", name(graph.Producer))
	}
	if len(graph.Tags) > 0 {
		fmt.Fprintf(out, "tags\t%s\n", strings.Join(names(graph.Tags), ","))
	}
	fmt.Fprintf(out, "parameters\t%s\n", thousands(graph.Parameters))
	for _, signature := range graph.Signatures {
		if signature.Guessed {
			fmt.Fprintln(out, "\nlikely inputs and outputs (any tensor may be named)")
		} else {
			fmt.Fprintf(out, "\nsignature %s\n", name(signature.Key))
		}
		printPorts(out, "input", signature.Inputs)
		printPorts(out, "output", signature.Outputs)
	}
	fmt.Fprintf(out, "\nops used: %d\n%s\n", len(graph.Ops), wrap(names(graph.Ops), "  "))
	if len(graph.MissingOps) == 0 {
		fmt.Fprintln(out, "\nRunnel has all of them.")
	} else {
		fmt.Fprintf(out, "\nops missing from Runnel: %d\n%s\n", len(graph.MissingOps), wrap(names(graph.MissingOps), "  "))
	}
}

func printPorts(out io.Writer, direction string, ports []model.Port) {
	for _, port := range ports {
		fmt.Fprintf(out, "  %s\t%s\t%v\t%v", direction, name(port.Key), port.DType, port.Shape)
		if port.Optional {
			fmt.Fprint(out, " (optional)")
		}
		fmt.Fprintln(out)
	}
}

type (
	modelJSON struct {
		Format string      `json:"format"`
		Graphs []graphJSON `json:"graphs"`
	}
	graphJSON struct {
		Tags       []string                 `json:"tags"`
		Producer   string                   `json:"tensorflow_version,omitempty"`
		Parameters int64                    `json:"parameters"`
		Signatures map[string]signatureJSON `json:"signatures"`
		Ops        []string                 `json:"ops"`
		MissingOps []string                 `json:"missing_ops"`
	}
	signatureJSON struct {
		Method  string              `json:"method,omitempty"`
		Guessed bool                `json:"guessed,omitempty"`
		Inputs  map[string]portJSON `json:"inputs"`
		Outputs map[string]portJSON `json:"outputs"`
	}
	portJSON struct {
		Tensor   string `json:"tensor"`
		DType    string `json:"dtype"`
		Shape    []int  `json:"shape"` // null if the rank is unknown
		Optional bool   `json:"optional,omitempty"`
	}
)

// ModelJSON is Model for programs.
func ModelJSON(w io.Writer, info *model.Info) error {
	described := modelJSON{Format: info.Format, Graphs: []graphJSON{}}
	for _, graph := range info.Graphs {
		signatures := map[string]signatureJSON{}
		for _, s := range graph.Signatures {
			signatures[s.Key] = signatureJSON{s.Method, s.Guessed, portsJSON(s.Inputs), portsJSON(s.Outputs)}
		}
		described.Graphs = append(described.Graphs,
			graphJSON{list(graph.Tags), graph.Producer, graph.Parameters, signatures, list(graph.Ops), list(graph.MissingOps)})
	}
	return JSON(w, described)
}

func portsJSON(ports []model.Port) map[string]portJSON {
	described := map[string]portJSON{}
	for _, port := range ports {
		p := portJSON{Tensor: port.Tensor, DType: port.DType.String(), Optional: port.Optional}
		if port.Shape.Ranked {
			p.Shape = list(port.Shape.Dims)
		}
		described[port.Key] = p
	}
	return described
}

// list keeps an empty slice from being written as null.
func list[T any](items []T) []T { return append([]T{}, items...) }
