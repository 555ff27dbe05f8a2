package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/exec"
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
		RunE: work(f.model.timeout.bound(f.run)),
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
	for _, flag := range []string{"input", "output", "batch", "scale", "header", "decimal"} {
		if cmd.Flags().Changed(flag) {
			return usagef("--%s needs --plan", flag)
		}
	}
	var info *model.Info
	err := f.model.timeout.await(cmd.Context(), func() (err error) {
		info, err = model.Inspect(args[0], f.model.options)
		return err
	})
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

func (f *inspectFlags) makePlan(cmd *cobra.Command, path string) ([]exec.StepInfo, error) {
	loaded, signature, err := f.model.load(cmd, path)
	if err != nil {
		return nil, err
	}
	defer loaded.Close()
	workload, err := f.workload.prepare(signature)
	if err != nil {
		return nil, err
	}
	return workload.Plan(cmd.Context())
}

func (f *inspectFlags) showPlan(cmd *cobra.Command, path string) error {
	var steps []exec.StepInfo
	err := f.model.timeout.await(cmd.Context(), func() (err error) {
		steps, err = f.makePlan(cmd, path)
		return err
	})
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
