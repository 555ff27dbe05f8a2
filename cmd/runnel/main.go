// Command runnel runs, inspects, times and serves TensorFlow models.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	_ "github.com/runnel-ml/runnel/extend/s3" // models and files may be at s3:// names
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/report"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	exitOK = iota
	exitFailure
	exitUsage
)

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		// By default garbage may double the heap, which a run that is within its limits could not survive.
		debug.SetMemoryLimit(int64(limits.Capacity()) / 8 * 7)
	}
	os.Exit(execute(context.Background(), commandLine(os.Args[0], os.Args[1:]), os.Stdout, os.Stderr))
}

// execute runs a command line and returns its exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "runnel",
		Short: "Run TensorFlow models, without TensorFlow",
		Long: "Runnel runs TensorFlow SavedModels and frozen graphs as they are.\n\n" +
			"It exits with 0 on success, 1 on failure, and 2 for a mistake in the command line.",
		Example: `  runnel inspect my_model
  runnel run my_model --input photo.jpg --top 5 --labels labels.txt
  runnel bench my_model
  runnel serve my_model`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), inspectCommand(), benchCommand(), serveCommand(), workerCommand(), opsCommand(), versionCommand())
	root.SetArgs(append([]string{}, args...)) // nil would mean the process's own
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		// Only a command that can run has its arguments checked, and so refuses an unknown shell.
		completion.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Args = func(_ *cobra.Command, topic []string) error {
			_, _, err := root.Find(topic)
			return err
		}
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	message := report.Message(err.Error())
	if _, failed := errors.AsType[failure](err); !failed {
		fmt.Fprintf(stderr, "runnel: %s\nSee '%s --help'.\n", message, cmd.CommandPath())
		return exitUsage
	}
	if code := status.CodeOf(err); code != status.Unknown {
		message += " [" + code.String() + "]"
	}
	fmt.Fprintln(stderr, "runnel:", message)
	return exitFailure
}

// failure is an error from a command's work. Every other error is a mistake in the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// usageError is a mistake in the command line that shows only once the work has begun.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

type commandFunc = func(cmd *cobra.Command, args []string) error

// work marks the errors of a command's body as failures.
func work(body commandFunc) commandFunc {
	return func(cmd *cobra.Command, args []string) error {
		err := body(cmd, args)
		if _, isUsage := errors.AsType[usageError](err); err == nil || isUsage {
			return err
		}
		return failure{err}
	}
}
