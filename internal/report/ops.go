package report

import (
	"fmt"
	"io"

	"github.com/runnel-ml/runnel/internal/opcatalog"
)

// Ops prints one op a line, under its family.
func Ops(w io.Writer, ops []opcatalog.Op) error {
	return columns(w, func(out io.Writer) {
		for i, op := range ops {
			if i == 0 || op.Family != ops[i-1].Family {
				fmt.Fprintln(out, op.Family)
			}
			fmt.Fprintf(out, "  %s\t%s\n", op.Name, op.Summary)
		}
		fmt.Fprintf(out, "%d ops\n", len(ops))
	})
}

// Op prints an op's signature and supported types.
func Op(w io.Writer, op opcatalog.Op) error {
	return columns(w, func(out io.Writer) {
		fmt.Fprintf(out, "%s (%s)\n", op.Name, op.Family)
		printFields(out, "input", op.Inputs)
		printFields(out, "output", op.Outputs)
		printFields(out, "attribute", op.Attributes)
		if op.TypeAttr != "" {
			fmt.Fprintf(out, "\n%s may be\n%s\n", op.TypeAttr, wrap(op.Types, "  "))
		}
	})
}

func printFields(out io.Writer, role string, fields []opcatalog.Field) {
	for _, field := range fields {
		if field.Default != "" {
			field.Type += " = " + field.Default
		}
		fmt.Fprintf(out, "  %s\t%s\t%s\n", role, field.Name, field.Type)
	}
}
