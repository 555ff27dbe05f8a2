package main

import (
	"errors"
	"log/slog"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/serving"
)

// These flags of tensorflow_model_server are accepted, so that its command lines work, and have no effect.
var (
	ignoredFlags = []string{
		"rest_api_num_threads", "grpc_max_threads", "grpc_channel_arguments", "num_load_threads", "num_unload_threads",
		"platform_config_file", "tensorflow_session_config_file", "thread_pool_factory_config_file",
		"per_process_gpu_memory_fraction", "num_tflite_pools", "num_tflite_interpreters_per_pool", "mixed_precision",
	}
	ignoredSwitches = []string{
		"flush_filesystem_caches", "remove_unused_fields_from_bundle_metagraph", "prefer_tflite_model",
		"enable_per_model_batching_parameters", "enable_signature_method_name_check", "enable_profiler",
		"xla_cpu_compilation_enabled", "xla_gpu_compilation_enabled", "skip_initialize_tpu", "enforce_session_run_timeout",
	}
)

type serveFlags struct {
	options            serving.Options
	host               string
	grpcPort, restPort uint16
	parallelism        int
	warmup, alts       bool
	logJSON            bool
	logLevel           slog.Level
}

func (f *serveFlags) register(cmd *cobra.Command) {
	f.options = serving.Defaults()
	cmd.Flags().SortFlags = false
	f.registerPorts(cmd)
	f.registerModels(cmd)
	f.registerLoad(cmd)
	choiceFlag(cmd, &f.logJSON, "log_format", "the form of the log, on standard error (default: text)", map[string]bool{"text": false, "json": true})
	choiceFlag(cmd, &f.logLevel, "log_level", "the least level to log; debug shows every request (default: info)",
		map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError})
	f.registerHidden(cmd)
}

func (f *serveFlags) registerPorts(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringVar(&f.host, "host", "127.0.0.1", "the `address` to listen on; 0.0.0.0 is every interface")
	flags.Uint16Var(&f.grpcPort, "port", 8500, "the `port` for gRPC, or 0 for none")
	flags.Uint16Var(&f.restPort, "rest_api_port", 0, "the `port` for REST, or 0 for none (default: 8501 with MODEL, otherwise none)")
	flags.StringVar(&o.GRPCSocket, "grpc_socket_path", "", "also serve gRPC on a Unix socket at this `path`")
	flags.StringVar(&o.SSLFile, "ssl_config_file", "", "put gRPC under TLS, as this `file` says")
	flags.StringVar(&o.MonitoringFile, "monitoring_config_file", "", "serve Prometheus metrics on the REST port, as this `file` says")
	flags.BoolVar(&o.CORS, "rest_api_enable_cors_support", false, "let web pages of any origin call the REST API")
	flags.BoolVar(&o.RawTensors, "enable_serialization_as_tensor_content", false, "put the numbers of gRPC responses in tensor_content")
}

func (f *serveFlags) registerModels(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringVar(&o.ModelName, "model_name", o.ModelName, "the `name` of the one model")
	flags.StringVar(&o.BasePath, "model_base_path", "", "the `folder` of its numbered versions")
	flags.StringVar(&o.ConfigFile, "model_config_file", "", "serve the models that this `file` lists")
	timeFlag(cmd, &o.PollConfig, "model_config_file_poll_wait_seconds", time.Second, "read that file again every `n` seconds (default: never)")
	timeFlag(cmd, &o.PollFolders, "file_system_poll_wait_seconds", time.Second, "look for versions every `n` seconds, or only at the start if 0 (default 1)")
	flags.BoolVar(&o.AllowReload, "allow_config_reload", false, "let any gRPC client replace the list of models")
	flags.BoolVar(&o.EarlyLabels, "allow_version_labels_for_unavailable_models", false, "let a label name a version that is not there yet")
	flags.IntVar(&o.LoadRetries, "max_num_load_retries", o.LoadRetries, "try a failed version `n` more times, and whenever its files change")
	timeFlag(cmd, &o.RetryAfter, "load_retry_interval_micros", time.Microsecond, "wait `n` microseconds between those tries (default: a minute)")
	flags.Func("saved_model_tags", "the comma-separated `tags` of the graph to load (default: serve, or the only graph)", func(text string) error {
		if o.Model.Tags = nil; text != "" {
			o.Model.Tags = strings.FieldsFunc(text, func(c rune) bool { return c == ',' || c == ' ' })
		}
		return nil
	})
	flags.BoolVar(&f.warmup, "enable_model_warmup", true, "run a version's warm-up records before it serves")
	countFlag(cmd, &o.Warmups, "num_request_iterations_for_warmup", 0, "run each record `n` times (default 1)")
	choiceFlag(cmd, &o.Model.Files, "allow_files", "let the models' ops use files outside their folders",
		map[string]model.Access{"read": model.ReadAnywhere, "write": model.ReadWriteAnywhere})
	sizeFlag(cmd, &o.Model.Limits[limits.Memory], "memory_limit", "refuse a run or a version that needs more than this `size` (default: from the machine's memory)")
	flags.Func("limit", "change a limit, as `NAME=VALUE`: "+strings.Join(limits.Names(), ", ")+" (repeatable)", o.Model.Limits.Parse)
}

func (f *serveFlags) registerLoad(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	countFlag(cmd, &o.Model.Threads, "tensorflow_intra_op_parallelism", 0, "use at most `n` threads in a run (default: every core)")
	countFlag(cmd, &o.Runs, "tensorflow_inter_op_parallelism", 0, "have at most `n` runs of a version in progress (default: one for each core)")
	countFlag(cmd, &f.parallelism, "tensorflow_session_parallelism", 0, "make `n` the default of those two")
	flags.BoolVar(&o.Batching, "enable_batching", false, "join requests into batches")
	flags.StringVar(&o.BatchingFile, "batching_parameters_file", "", "size the batches as this `file` says")
	timeFlag(cmd, &o.RESTTimeout, "rest_api_timeout_in_ms", time.Millisecond, "cancel a REST request after `n` milliseconds, or never if 0 (default 30000)")
	countFlag(cmd, &o.MaxQueued, "max_queued_requests", 0, "let `n` requests wait for each version, and refuse more (default 1024)")
	sizeFlag(cmd, &o.MaxRequestBytes, "max_request_size", "refuse a request above this `size` (default 64MB)")
	sizeFlag(cmd, &o.MaxPendingBytes, "max_pending_size", "refuse requests while those in progress hold this `size` (default 1GB)")
	flags.DurationVar(&o.DrainTimeout, "drain_timeout", o.DrainTimeout, "how long requests may take to finish after SIGTERM")
}

func (f *serveFlags) registerHidden(cmd *cobra.Command) {
	flags := cmd.Flags()
	hide := func(name string) { flags.Lookup(name).Hidden = true }
	for _, name := range ignoredFlags {
		flags.String(name, "", "")
		hide(name)
	}
	for _, name := range append([]string{"enable_grpc_healthcheck_service"}, ignoredSwitches...) { // health checks are always on
		flags.Bool(name, false, "")
		hide(name)
	}
	flags.BoolVar(&f.alts, "use_alts_credentials", false, "")
	hide("use_alts_credentials")
}

// timeFlag takes a number of units, which may have a fraction. A negative number means zero.
func timeFlag(cmd *cobra.Command, target *time.Duration, name string, unit time.Duration, usage string) {
	const longest = 10 * 365 * 24 * time.Hour
	cmd.Flags().Func(name, usage, func(text string) error {
		count, err := strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(count) {
			return errors.New("want a number")
		}
		*target = time.Duration(min(max(count*float64(unit), 0), float64(longest)))
		return nil
	})
}

func sizeFlag(cmd *cobra.Command, target *int, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*target, err = limits.ParseSize(text)
		return err
	})
}
