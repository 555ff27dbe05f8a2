package serving

import (
	"log/slog"
	"time"

	"github.com/runnel-ml/runnel/internal/model"
)

// Options configures a server. Start from Defaults.
type Options struct {
	// GRPCAddress and RESTAddress are of the form host:port, and GRPCSocket is a Unix socket's path. Empty means none.
	GRPCAddress, RESTAddress, GRPCSocket string

	// The models are those of ConfigFile if it is set, and otherwise the one with this name and base path.
	ModelName, BasePath, ConfigFile string
	// PollFolders and PollConfig are the times between looks at the base paths and at ConfigFile. Zero means never.
	PollFolders, PollConfig time.Duration
	// WaitForModels makes Start wait while a model's folder is missing or empty, rather than fail.
	WaitForModels bool
	// AllowReload lets gRPC clients replace the configuration.
	AllowReload bool
	// EarlyLabels lets a configuration label a version that is not there yet.
	EarlyLabels bool
	// Settle is how long a version's files must stay as they are before it may replace another.
	Settle time.Duration
	// A version that fails is tried again whenever its files change, and otherwise LoadRetries times, RetryAfter apart.
	LoadRetries int
	RetryAfter  time.Duration
	// Warmups is how many times each warm-up record is run.
	Warmups int
	Model   model.Options

	// Runs is how many runs of one version may be in progress, or zero for one on each core. MaxQueued requests may wait.
	Runs, MaxQueued int
	// MaxRequestBytes bounds one request, and MaxPendingBytes all those in progress.
	MaxRequestBytes, MaxPendingBytes int
	// Batching joins requests, as BatchingFile says if it is set.
	Batching     bool
	BatchingFile string
	// RESTTimeout bounds the wait and the run of a REST request, unless it is zero.
	RESTTimeout time.Duration
	// DrainTimeout is how long a stopping server lets requests finish.
	DrainTimeout time.Duration

	// RawTensors puts the numbers of a gRPC response in tensor_content.
	RawTensors bool
	// CORS lets web pages of any origin call the REST API.
	CORS bool
	// SSLFile, if it is set, puts gRPC under TLS.
	SSLFile string
	// MetricsPath is where the REST port has the metrics, or empty for nowhere. MonitoringFile overrides it.
	MetricsPath, MonitoringFile string
	Log                         *slog.Logger
}

// Defaults returns options that lack only addresses and models.
func Defaults() Options {
	return Options{
		ModelName:       "default",
		PollFolders:     time.Second,
		Settle:          250 * time.Millisecond,
		LoadRetries:     5,
		RetryAfter:      time.Minute,
		Warmups:         1,
		MaxQueued:       1024,
		MaxRequestBytes: 64 << 20,
		MaxPendingBytes: 1 << 30,
		RESTTimeout:     30 * time.Second,
		DrainTimeout:    25 * time.Second, // Kubernetes kills a pod after 30
		Log:             slog.Default(),
	}
}
