package main

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/bench"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/report"
	"github.com/runnel-ml/runnel/internal/tensorio"
)

type benchFlags struct {
	model    modelFlags
	workload workloadFlags
	duration time.Duration
	callers  int
	profile  bool
	trace    string
	json     bool
}

func benchCommand() *cobra.Command {
	f := benchFlags{callers: 1}
	cmd := &cobra.Command{
		Use:   "bench MODEL",
		Short: "Measure a model's latency, start-up time and memory",
		Long: `Load a model, warm it up for a quarter of the duration, and then time its runs.

  first_answer_ms   loading and the first run
  median_ms, p99_ms the latency of one run
  runs_per_second   the throughput of all callers together
  peak_mb           the process's peak resident memory

Inputs that are not given are made up, if the signature fixes their shapes.`,
		Example: `  runnel bench my_model
  runnel bench my_model --input x.npy --threads 2 --duration 10s --json
  runnel bench my_model --threads 1 --callers 8
  runnel bench my_model --profile --trace trace.json`,
		RunE: work(f.model.timeout.bound(f.run)),
	}
	f.model.register(cmd)
	f.workload.register(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&f.duration, "duration", 2*time.Second, "how long to measure")
	countFlag(cmd, &f.callers, "callers", 1, "run from `n` goroutines at once (default 1)")
	flags.BoolVar(&f.profile, "profile", false, "also show the time and GFLOP/s of each step")
	flags.StringVar(&f.trace, "trace", "", "write one run to a `file` that Perfetto and Chrome's tracing open")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, args []string) error {
	if f.duration <= 0 {
		return usagef("--duration must be above zero")
	}
	var figures bench.Figures
	var profile bench.Profile
	err := f.model.timeout.await(cmd.Context(), func() (err error) {
		figures, profile, err = f.measure(cmd, args[0])
		return err
	})
	if err != nil {
		return err
	}
	if f.trace != "" {
		if err := tensorio.WriteFile(f.trace, func(w io.Writer) error { return report.Trace(w, profile.Trace) }); err != nil {
			return err
		}
	}
	out := cmd.OutOrStdout()
	if !f.profile {
		profile.Steps = nil
	}
	if f.json {
		return report.FiguresJSON(out, figures, profile.Steps)
	}
	if f.profile {
		if err := report.Profile(out, profile.Steps); err != nil {
			return err
		}
	}
	return report.Figures(out, figures)
}

func (f *benchFlags) measure(cmd *cobra.Command, path string) (figures bench.Figures, profile bench.Profile, err error) {
	start := time.Now()
	loaded, signature, err := f.model.load(cmd, path)
	if err != nil {
		return figures, profile, err
	}
	defer loaded.Close()
	loading := time.Since(start)
	workload, err := f.workload.prepare(signature)
	if err != nil {
		return figures, profile, err
	}
	figures, err = workload.Measure(cmd.Context(), f.duration, f.callers)
	figures.FirstAnswer += loading
	if err == nil && (f.profile || f.trace != "") {
		profile, err = workload.Profile(cmd.Context(), f.duration)
	}
	return figures, profile, err
}

// workloadFlags describes a run whose answers do not matter, so that its inputs may be made up.
type workloadFlags struct {
	inputs  inputFlags
	outputs []string
	batch   int
}

func (f *workloadFlags) register(cmd *cobra.Command) {
	f.inputs.register(cmd)
	cmd.Flags().StringArrayVarP(&f.outputs, "output", "o", nil, "compute only the output with this `name` (repeatable)")
	countFlag(cmd, &f.batch, "batch", 1, "give made-up inputs `n` examples (default: as many as the given inputs, or 1)")
}

func (f *workloadFlags) prepare(signature *model.Signature) (*bench.Workload, error) {
	given, err := f.inputs.read(signature)
	if err != nil {
		return nil, err
	}
	return bench.NewWorkload(signature, given, f.outputs, f.batch)
}
