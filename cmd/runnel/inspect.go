package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/report"
	"github.com/runnel-ml/runnel/internal/status"
)

type inspectFlags struct {
	model           modelFlags
	workload        workloadFlags
	plan, dot, json bool
}

func inspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's signatures, size and ops",
		Long: `Show a model's tags, its signatures with their inputs and outputs, its parameter
count, the ops that it uses, and any of them that Runnel lacks. Nothing is run.

With --plan, show the optimised steps of a signature instead. The model runs to find
their shapes, on the inputs that are given or on made-up ones.`,
		Example: `  runnel inspect my_model
  runnel inspect frozen.pb --json
  runnel inspect my_model --plan --batch 8
  runnel inspect my_model --plan --dot | dot -Tsvg > plan.svg`,
		RunE: work(f.run),
	}
	f.model.register(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&f.plan, "plan", false, "show the optimised plan")
	cmd.Flags().BoolVar(&f.dot, "dot", false, "show the plan as a Graphviz graph")
	cmd.MarkFlagsMutuallyExclusive("json", "dot")
	f.workload.register(cmd)
	return cmd
}

func (f *inspectFlags) run(cmd *cobra.Command, args []string) error {
	if f.plan || f.dot {
		return f.showPlan(cmd, args[0])
	}
	if slices.ContainsFunc([]string{"input", "output", "batch"}, cmd.Flags().Changed) {
		return usagef("--input, --output and --batch need --plan")
	}
	info, err := model.Inspect(args[0], f.model.options)
	if err != nil {
		return err
	}
	if f.model.signature != "" {
		if err := keepSignature(info, f.model.signature); err != nil {
			return err
		}
	}
	if f.json {
		return report.ModelJSON(cmd.OutOrStdout(), info)
	}
	return report.Model(cmd.OutOrStdout(), info)
}

func (f *inspectFlags) showPlan(cmd *cobra.Command, path string) error {
	loaded, signature, err := f.model.load(cmd, path)
	if err != nil {
		return err
	}
	defer loaded.Close()
	workload, err := f.workload.prepare(signature)
	if err != nil {
		return err
	}
	steps, err := workload.Plan(cmd.Context())
	switch {
	case err != nil:
		return err
	case f.dot:
		return report.PlanDot(cmd.OutOrStdout(), steps)
	case f.json:
		return report.PlanJSON(cmd.OutOrStdout(), steps)
	}
	return report.Plan(cmd.OutOrStdout(), steps)
}

func keepSignature(info *model.Info, key string) error {
	var keys []string
	for i, graph := range info.Graphs {
		info.Graphs[i].Signatures = slices.DeleteFunc(graph.Signatures, func(s *model.Signature) bool {
			keys = append(keys, s.Key)
			return s.Key != key
		})
	}
	if !slices.Contains(keys, key) {
		return status.Errorf(status.NotFound, "the model has no signature %q; it has %q", key, keys)
	}
	return nil
}
