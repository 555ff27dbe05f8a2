package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/report"
	"github.com/runnel-ml/runnel/internal/tensorio"
)

// defaultTop is how many classes --labels shows without --top.
const defaultTop = 5

type runFlags struct {
	model   modelFlags
	inputs  inputFlags
	outputs []string
	top     int
	labels  string
	json    bool
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model on some inputs",
		Long: `Run a SavedModel or a frozen GraphDef once, and print or save its outputs.

An input is a .npy, .npz, TensorProto .pb, JSON, CSV, PNG or JPEG file, or inline
JSON. It is converted to the type that the model takes, and gains a batch dimension
if it lacks one. Images are resized to fit. NAME= may be left out if the model has
one input, or if the file names its contents.

An output is a .npy, .npz, .pb, .json or .csv file. No file is replaced unless all
can be written.`,
		Example: `  runnel run my_model --input photo.jpg --scale -1..1 --top 3 --labels labels.txt
  runnel run my_model --input 'x=[[1, 2, 3]]' --json
  runnel run my_model --input ids=ids.npy --input mask=mask.npy --output logits=logits.npy
  runnel run frozen.pb --input input:0=x.csv --output hidden/Relu:0`,
		RunE: work(f.model.timeout.bound(f.run)),
	}
	f.model.register(cmd)
	f.inputs.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "save an output, as `[NAME=]FILE`, or print only the output NAME (repeatable)")
	countFlag(cmd, &f.top, "top", 1, "print only the `k` highest scores of each example")
	flags.StringVar(&f.labels, "labels", "", "name the classes from a `file` with one label a line")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, args []string) (err error) {
	ranking := report.Ranking{Top: f.top}
	if f.labels != "" {
		if ranking.Labels, err = tensorio.ReadLabels(f.labels); err != nil {
			return err
		}
		if f.top == 0 {
			ranking.Top = defaultTop
		}
	}
	var wanted request
	var results tensorio.Tensors
	err = f.model.timeout.await(cmd.Context(), func() (err error) {
		wanted, results, err = f.compute(cmd, args[0])
		return err
	})
	if err != nil {
		return err
	}
	printed := tensorio.Tensors{}
	for _, name := range wanted.printed {
		printed[name] = results[name]
	}
	if len(printed) == 0 && (f.json || ranking.Top > 0) {
		printed = results
	}
	if err := ranking.Check(printed); err != nil {
		return err
	}
	if err := save(cmd.Context(), wanted.files, results); err != nil {
		return err
	}
	if f.json {
		return report.ResultsJSON(tensorio.Until(cmd.Context(), cmd.OutOrStdout()), printed, ranking)
	}
	return report.Results(cmd.OutOrStdout(), printed, ranking)
}

func (f *runFlags) compute(cmd *cobra.Command, path string) (wanted request, results tensorio.Tensors, err error) {
	loaded, signature, err := f.model.load(cmd, path)
	if err != nil {
		return wanted, nil, err
	}
	defer loaded.Close()
	if wanted, err = parseOutputs(f.outputs, signature); err != nil {
		return wanted, nil, err
	}
	feeds, err := f.inputs.read(signature)
	if err != nil {
		return wanted, nil, err
	}
	results, err = signature.Run(cmd.Context(), feeds, wanted.computed...)
	return wanted, results, err
}

// save turns an interrupt into an error, so that it leaves no temporary files.
func save(ctx context.Context, files []tensorio.Output, results tensorio.Tensors) error {
	if len(files) == 0 {
		return nil
	}
	ctx, stopCatching := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopCatching()
	return tensorio.Write(ctx, files, results)
}
