// Package cluster makes a Go program a task of a TensorFlow cluster, beside tasks of real TensorFlow if need be.
//
// A [Server] runs the graphs and ops that others send it. A [Member] runs its own program, and meets
// the other members in collectives. Importing the package also lets sessions use grpc:// targets.
//
// The protocol has no authentication, and a task runs whatever it is sent. Keep a cluster on a
// network that you trust, or set [Config.TLS]. Errors are of type *runnel.Error.
package cluster

import (
	"crypto/tls"
	"os"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// Config describes a cluster and one task of it.
//
// From Listen on, a field that is zero is read from the variable that its comment names, if that is set.
type Config struct {
	// Jobs gives the host:port of each task of each job. An empty one is a task that does not exist.
	Jobs map[string][]string
	// Job and Index say which task this is.
	Job   string
	Index int
	// ServerDef is TensorFlow's message of that name, in binary. It takes the place of the three fields above.
	ServerDef []byte

	// Listen is the host:port to listen on, if that cannot be the task's own address. RUNNEL_CLUSTER_LISTEN.
	Listen string
	// TLS secures the connections from and to this task; see [MutualTLS].
	// RUNNEL_CLUSTER_TLS_CERT, RUNNEL_CLUSTER_TLS_KEY and RUNNEL_CLUSTER_TLS_CA.
	TLS *tls.Config
	// Folders are the only ones whose files the ops sent to this task may read or write.
	// By default there are none. RUNNEL_CLUSTER_FOLDERS, separated by commas.
	Folders []string
	// Timeout bounds the wait for a peer that lives but does not do its part, as in a
	// collective or at a barrier. A session whose client has had no connection for
	// this long counts as abandoned. The default is 5 minutes. RUNNEL_CLUSTER_TIMEOUT.
	Timeout time.Duration
	// PeerTimeout is how long a peer may be silent before it counts as frozen.
	// The default is 8 seconds. RUNNEL_CLUSTER_PEER_TIMEOUT.
	PeerTimeout time.Duration
	// StartupTimeout bounds the wait for peers that have not started yet.
	// The default is 10 minutes. RUNNEL_CLUSTER_STARTUP_TIMEOUT.
	StartupTimeout time.Duration
}

// ConfigFromEnv returns the cluster and the task that the variable TF_CONFIG describes.
func ConfigFromEnv() (Config, error) {
	text := os.Getenv("TF_CONFIG")
	if text == "" {
		return Config{}, binding.Error(status.Errorf(status.NotFound, "TF_CONFIG is not set"))
	}
	spec, id, err := cluster.ParseTFConfig(text)
	if err != nil {
		return Config{}, binding.Error(err)
	}
	return Config{Jobs: spec.Jobs(), Job: id.Job, Index: id.Index}, nil
}

// MutualTLS reads PEM files, and returns a configuration with which a task shows its certificate and
// accepts only peers whose certificates the authority has signed. Each certificate must be good for
// servers and for clients, and name the host of its task's address. TensorFlow's own tasks cannot use TLS.
func MutualTLS(certFile, keyFile, authorityFile string) (*tls.Config, error) {
	config, err := cluster.MutualTLS(certFile, keyFile, authorityFile)
	return config, binding.Error(err)
}

func (c Config) serverDef() (*clusterpb.ServerDef, error) {
	if c.ServerDef == nil {
		if c.Index != int(int32(c.Index)) {
			return nil, status.Invalidf("no job has a task %d", c.Index)
		}
		return &clusterpb.ServerDef{Cluster: cluster.SpecOfJobs(c.Jobs).Def(), JobName: c.Job, TaskIndex: int32(c.Index), Protocol: "grpc"}, nil
	}
	if c.Jobs != nil || c.Job != "" || c.Index != 0 {
		return nil, status.Invalidf("a Config has a ServerDef, or else Jobs, Job and Index, but not both")
	}
	def := new(clusterpb.ServerDef)
	if err := proto.Unmarshal(c.ServerDef, def); err != nil {
		return nil, status.Invalidf("cannot parse the ServerDef: %w", err)
	}
	return def, nil
}

func (c Config) options() cluster.Options {
	return cluster.Options{
		DialOptions: rpc.DialOptions{TLS: c.TLS, PeerTimeout: c.PeerTimeout, StartupTimeout: c.StartupTimeout},
		Timeout:     c.Timeout, Folders: c.Folders, Listen: c.Listen,
	}
}
