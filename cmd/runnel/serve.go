package main

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/serving"
	"github.com/runnel-ml/runnel/internal/serving/config"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const (
	// modelServerName is TensorFlow Serving's program. Under that name, this one is "runnel serve".
	modelServerName = "tensorflow_model_server"
	defaultRESTPort = 8501
)

func commandLine(program string, args []string) []string {
	if filepath.Base(program) == modelServerName {
		return append([]string{"serve"}, args...)
	}
	return args
}

func serveCommand() *cobra.Command {
	f := new(serveFlags)
	cmd := &cobra.Command{
		Use:   "serve [MODEL]",
		Short: "Serve models over TensorFlow Serving's REST and gRPC APIs",
		Long: `Serve models as tensorflow_model_server does, with its flags and its configuration files.

MODEL is a folder of numbered versions, a SavedModel or a frozen graph. It is served under the
last part of its path, with gRPC on port 8500, and REST and metrics on port 8501.

SIGTERM or an interrupt lets the requests in flight finish.`,
		Example: `  runnel serve my_model
  curl -d '{"instances": [[1, 2, 3]]}' localhost:8501/v1/models/my_model:predict
  runnel serve --host 0.0.0.0 --rest_api_port=8501 --model_config_file=models.config`,
		Args:    cobra.MaximumNArgs(1),
		Version: version(),
		RunE:    work(f.run),
	}
	f.register(cmd)
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command, args []string) error {
	f.options.Log = f.logger(cmd.ErrOrStderr())
	if err := f.chooseModels(cmd, args); err != nil {
		return err
	}
	if err := f.finish(cmd); err != nil {
		return err
	}
	ctx, stopCatching := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stopCatching()
	context.AfterFunc(ctx, stopCatching) // so that a second signal ends the process
	server, err := serving.Start(ctx, f.options)
	if err == nil {
		return server.Wait()
	}
	if ctx.Err() != nil {
		f.options.Log.Info("stopped before the models were loaded")
		return nil
	}
	return err
}

func (f *serveFlags) logger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: f.logLevel}
	if f.logJSON {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

// chooseModels takes the models from the argument, the flags, or the variables of TensorFlow Serving's image.
func (f *serveFlags) chooseModels(cmd *cobra.Command, args []string) error {
	o, given := &f.options, cmd.Flags().Changed
	if len(args) == 1 {
		if o.BasePath != "" || o.ConfigFile != "" {
			return usagef("give MODEL, --model_base_path or --model_config_file, but only one")
		}
		if o.BasePath, o.MetricsPath = args[0], config.DefaultMetricsPath; !given("model_name") {
			o.ModelName = nameOf(args[0])
		}
		if !given("rest_api_port") {
			f.restPort = defaultRESTPort
		}
		return nil
	}
	if root := os.Getenv("MODEL_BASE_PATH"); root != "" {
		name := cmp.Or(os.Getenv("MODEL_NAME"), "model")
		if o.BasePath = cmp.Or(o.BasePath, vfs.Join(root, name)); !given("model_name") {
			o.ModelName = name
		}
	}
	if o.WaitForModels = true; o.BasePath == "" && o.ConfigFile == "" {
		return usagef("give MODEL, --model_base_path or --model_config_file")
	}
	return nil
}

// nameOf names a model after the last part of its path.
func nameOf(path string) string {
	if absolute, err := vfs.Abs(path); err == nil {
		path = absolute
	}
	_, name := vfs.Split(strings.TrimRight(path, "/"))
	return strings.TrimSuffix(strings.TrimSuffix(name, ".pb"), ".pbtxt")
}

// finish works out the options that depend on several flags.
func (f *serveFlags) finish(cmd *cobra.Command) error {
	o := &f.options
	address := func(port uint16) string {
		if port == 0 {
			return ""
		}
		return net.JoinHostPort(f.host, strconv.Itoa(int(port)))
	}
	o.GRPCAddress, o.RESTAddress = address(f.grpcPort), address(f.restPort)
	switch {
	case f.host == "":
		return usagef("--host cannot be empty; 0.0.0.0 means every interface")
	case o.GRPCAddress == "" && o.RESTAddress == "" && o.GRPCSocket == "":
		return usagef("there is nothing to listen on: give --port, --rest_api_port or --grpc_socket_path")
	case o.GRPCAddress != "" && o.GRPCAddress == o.RESTAddress:
		return usagef("--port and --rest_api_port must differ")
	case o.BatchingFile != "" && !o.Batching:
		return usagef("--batching_parameters_file needs --enable_batching")
	case o.DrainTimeout <= 0:
		return usagef("--drain_timeout must be above zero")
	case f.alts:
		return usagef("--use_alts_credentials is not supported; use --ssl_config_file")
	}
	o.Model.Threads, o.Runs = cmp.Or(o.Model.Threads, f.parallelism), cmp.Or(o.Runs, f.parallelism)
	if o.Warmups = max(o.Warmups, 1); !f.warmup {
		o.Warmups = 0
	}
	for _, name := range slices.Concat(ignoredFlags, ignoredSwitches) {
		if cmd.Flags().Changed(name) {
			o.Log.Warn("ignoring a flag that Runnel does not use", "flag", name)
		}
	}
	return nil
}
