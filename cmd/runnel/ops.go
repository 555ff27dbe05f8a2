package main

import (
	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/opcatalog"
	"github.com/runnel-ml/runnel/internal/report"
)

func opsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ops [NAME]",
		Short: "List the ops that Runnel runs, or describe one",
		Long: `List the ops that Runnel runs, by family and with their types. With a NAME, show
that op's inputs, outputs and attributes, or fail if Runnel lacks it.`,
		Example: `  runnel ops
  runnel ops Conv2D`,
		Args: cobra.MaximumNArgs(1),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if len(args) == 0 {
				for _, op := range opcatalog.All() {
					names = append(names, op.Name)
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: work(func(cmd *cobra.Command, args []string) error {
			out := cmd.OutOrStdout()
			if len(args) == 0 {
				if asJSON {
					return report.JSON(out, opcatalog.All())
				}
				return report.Ops(out, opcatalog.All())
			}
			op, err := opcatalog.Find(args[0])
			if err != nil {
				return err
			}
			if asJSON {
				return report.JSON(out, op)
			}
			return report.Op(out, op)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
