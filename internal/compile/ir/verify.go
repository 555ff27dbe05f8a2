package ir

import (
	"fmt"
	"slices"
	"strings"
)

// Verify checks what every pass must preserve: order, types, and the match between a node and its bodies.
func (g *Graph) Verify() error {
	defined := map[*Node]bool{}
	for _, n := range slices.Concat(g.Params, g.Nodes) {
		for _, input := range n.Inputs {
			if !defined[input.Node] && (input.Node.Kind != NextIteration || n.Kind != Merge) {
				return fmt.Errorf("%s uses %s before it is defined", n.Name, input.Node.Name)
			}
		}
		if !g.Dataflow && (len(n.Control) > 0 || n.Kind >= Switch) {
			return fmt.Errorf("%s needs a dataflow graph", n.Name)
		}
		if err := n.CheckInputs(Types(n.Inputs)); err != nil {
			return err
		}
		if err := n.verifyBodies(); err != nil {
			return fmt.Errorf("in %s: %w", n.Name, err)
		}
		defined[n] = true
	}
	for _, result := range g.Results {
		if !defined[result.Node] {
			return fmt.Errorf("result %s is not defined", result.Node.Name)
		}
	}
	return nil
}

func (n *Node) verifyBodies() error {
	if err := n.CheckBodies(); err != nil {
		return err
	}
	for _, body := range n.Bodies {
		if err := body.Verify(); err != nil {
			return err
		}
	}
	return nil
}

// CheckBodies returns an error unless n's bodies take its arguments and give its outputs.
func (n *Node) CheckBodies() error {
	for i, body := range n.Bodies {
		var params []Value
		for _, param := range body.Params {
			params = append(params, param.Out(0))
		}
		if got, want := Types(params), Types(n.Args()); !slices.Equal(got, want) {
			return fmt.Errorf("the function takes %v, but is given %v", got, want)
		}
		switch got := Types(body.Results); {
		case n.Kind == While && i == 0:
			if len(got) != 1 {
				return fmt.Errorf("the condition must return one tensor, not %d", len(got))
			}
		case !slices.Equal(got, n.OutTypes):
			return fmt.Errorf("the function returns %v, but %v is expected", got, n.OutTypes)
		}
	}
	return nil
}

// String lists the nodes other than constants, one a line, with nested graphs indented.
func (g *Graph) String() string {
	var text strings.Builder
	for _, n := range g.Nodes {
		if n.Kind == Const {
			continue
		}
		op := n.Op
		if n.Fused != nil {
			op = strings.TrimSpace(op + " " + n.Fused.String())
		}
		fmt.Fprintln(&text, op)
		for _, body := range n.Bodies {
			for line := range strings.Lines(body.String()) {
				text.WriteString("  " + line)
			}
		}
	}
	return text.String()
}
