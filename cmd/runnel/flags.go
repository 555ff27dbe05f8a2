package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/report"
	"github.com/runnel-ml/runnel/internal/tensorio"
)

// modelFlags chooses a model's graph and signature, and how it runs.
type modelFlags struct {
	options   model.Options
	signature string
	timeout   timeout
}

func (f *modelFlags) register(cmd *cobra.Command) {
	cmd.Args = oneModel
	flags := cmd.Flags()
	flags.Func("tags", "the comma-separated `tags` of the graph to load (default: serve, or the only graph)", func(text string) error {
		f.options.Tags = append([]string{}, strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' })...)
		return nil
	})
	flags.StringVar(&f.signature, "signature", "", "the `key` of the signature (default: serving_default, or the only one)")
	countFlag(cmd, &f.options.Threads, "threads", 0, "use at most `n` threads in a run (default: every core)")
	flags.Func("memory-limit", "refuse a run or a model that needs more than this `size`, such as 512MB (default: from the machine's memory)",
		func(text string) (err error) {
			f.options.Limits[limits.Memory], err = limits.ParseSize(text)
			return err
		})
	flags.Func("limit", "change a limit, as `NAME=VALUE`: "+strings.Join(limits.Names(), ", ")+" (repeatable)", f.options.Limits.Parse)
	choiceFlag(cmd, &f.options.Files, "allow-files", "let the model's ops use files outside its folder",
		map[string]model.Access{"read": model.ReadAnywhere, "write": model.ReadWriteAnywhere})
	flags.BoolVar(&f.options.NoOptimize, "no-optimize", false, "run the graph as written, with no fusion")
	f.timeout.register(cmd)
	complete(cmd, "signature", f.completeSignature)
}

func oneModel(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("want one MODEL, a SavedModel folder or a GraphDef file, but got %d arguments", len(args))
	}
	return nil
}

// load returns the model and the chosen signature. What ops print goes to
// standard error, so that standard output holds only results.
func (f *modelFlags) load(cmd *cobra.Command, path string) (*model.Model, *model.Signature, error) {
	options := f.options
	options.Stdout, options.Stderr = report.Escaping(cmd.ErrOrStderr()), report.Escaping(cmd.ErrOrStderr())
	loaded, err := model.Load(cmd.Context(), path, options)
	if err != nil {
		return nil, nil, err
	}
	signature, err := loaded.Signature(f.signature)
	if err != nil {
		return nil, nil, errors.Join(err, loaded.Close())
	}
	return loaded, signature, nil
}

// signatures returns those of the model on a command line that is being completed.
func (f *modelFlags) signatures(args []string) (all []*model.Signature) {
	if len(args) == 0 {
		return nil
	}
	if info, err := model.Inspect(args[0], f.options); err == nil {
		for _, graph := range info.Graphs {
			all = append(all, graph.Signatures...)
		}
	}
	return all
}

func (f *modelFlags) completeSignature(_ *cobra.Command, args []string, _ string) (keys []string, _ cobra.ShellCompDirective) {
	for _, signature := range f.signatures(args) {
		if isShellSafe(signature.Key) {
			keys = append(keys, signature.Key)
		}
	}
	return keys, cobra.ShellCompDirectiveNoFileComp
}

// isShellSafe keeps a model's names from reaching a completion script as anything but a word.
func isShellSafe(name string) bool {
	return name != "" && strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-./") == ""
}

// inputFlags gives a model's inputs, and says how to read them.
type inputFlags struct {
	arguments []string
	options   tensorio.Options
}

func (f *inputFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.arguments, "input", "i", nil, "feed an input from a file or inline JSON, as `[NAME=]FILE` (repeatable)")
	cmd.Flags().Func("scale", "the `range` of an image's pixels, as in -1..1, or imagenet (default: 0..1 for floats, 0..255 for integers)",
		func(text string) (err error) {
			f.options.Scale, err = tensorio.ParseScale(text)
			return err
		})
	complete(cmd, "scale", cobra.FixedCompletions([]string{"0..1", "0..255", "-1..1", "imagenet"}, cobra.ShellCompDirectiveNoFileComp))
	choiceFlag(cmd, &f.options.Header, "header", "whether a CSV file has a header row (default: detect)",
		map[string]tensorio.Header{"yes": tensorio.WithHeader, "no": tensorio.NoHeader})
	choiceFlag(cmd, &f.options.Decimal, "decimal", "the decimal mark in a CSV file (default: detect)",
		map[string]tensorio.Decimal{"point": tensorio.DecimalPoint, "comma": tensorio.DecimalComma})
}

// choice is a flag that takes one of a few words.
type choice[T any] struct {
	target *T
	values map[string]T
}

func (c choice[T]) words() []string { return slices.Sorted(maps.Keys(c.values)) }
func (c choice[T]) Type() string    { return strings.Join(c.words(), "|") }
func (c choice[T]) String() string  { return "" }

func (c choice[T]) Set(word string) error {
	value, ok := c.values[word]
	if !ok {
		return fmt.Errorf("want %s", strings.Join(c.words(), " or "))
	}
	*c.target = value
	return nil
}

func choiceFlag[T any](cmd *cobra.Command, target *T, name, usage string, values map[string]T) {
	c := choice[T]{target, values}
	cmd.Flags().Var(c, name, usage)
	complete(cmd, name, cobra.FixedCompletions(c.words(), cobra.ShellCompDirectiveNoFileComp))
}

// maxCount is far above any real count of threads, callers, examples or classes.
const maxCount = 1 << 20

func countFlag(cmd *cobra.Command, target *int, name string, least int, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < least || *target > maxCount {
			return fmt.Errorf("want a whole number from %d to %d", least, maxCount)
		}
		return nil
	})
}

func complete(cmd *cobra.Command, flag string, suggest cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, suggest))
}
