package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/report"
	"github.com/runnel-ml/runnel/internal/status"
)

type inspectFlags struct {
	model modelFlags
	json  bool
}

func inspectCommand() *cobra.Command {
	var f inspectFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's signatures, size and ops",
		Long: `Show a model's tags, its signatures with their inputs and outputs, its parameter
count, the ops that it uses, and any of them that Runnel lacks. Nothing is run.`,
		Example: `  runnel inspect my_model
  runnel inspect frozen.pb --json`,
		RunE: work(f.run),
	}
	f.model.register(cmd)
	cmd.Flags().BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (f *inspectFlags) run(cmd *cobra.Command, args []string) error {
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
