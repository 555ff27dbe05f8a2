package cluster

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/cluster/remote"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	tf "github.com/runnel-ml/runnel/tensorflow"
)

const (
	// clientJob is what TensorFlow calls a client that is in no job of the cluster.
	clientJob = "localhost"
	// clientKeepAlive is how long the tasks keep what a client leaves behind if it dies.
	clientKeepAlive = 10 * time.Minute
)

// Client is an eager context's connection to the servers of a cluster. It is safe for concurrent use.
type Client struct{ client *remote.Client }

// Connect gives an eager context the devices of every task of a cluster, for [op.Scope.WithDevice].
// It waits until they are all up or ctx ends. Closing the context frees all that it has on them.
//
// The client is a task too, from which the others fetch tensors when a function runs partly here. If config
// names none, it is /job:localhost/task:0 at [Config.Listen], or else on some port of 127.0.0.1.
//
// To connect a context again drops the values that it had on other tasks. [Client.Update] keeps them.
func Connect(ctx context.Context, eager *tf.Context, config Config) (*Client, error) {
	engine, err := (*binding.Context)(eager).Open()
	if err != nil {
		return nil, binding.Error(err)
	}
	def, err := config.clientDef()
	if err != nil {
		return nil, binding.Error(err)
	}
	client, err := remote.Connect(ctx, engine, def, remote.Options{Options: config.options(), KeepAlive: clientKeepAlive})
	if err != nil {
		return nil, binding.Error(err)
	}
	return &Client{client}, nil
}

func (c Config) clientDef() (*clusterpb.ServerDef, error) {
	if c.ServerDef == nil && c.Job == "" && c.Jobs[clientJob] == nil {
		jobs := map[string][]string{clientJob: {cmp.Or(c.Listen, "127.0.0.1:0")}}
		maps.Copy(jobs, c.Jobs)
		c.Jobs, c.Job = jobs, clientJob
	}
	return c.serverDef()
}

// Update makes the cluster the one that config describes, of which it reads only the tasks. Call it when
// tasks are added, removed or restarted. Those that are still the same process keep their values and variables.
// It waits until all are up; if ctx ends first, nothing changes.
func (c *Client) Update(ctx context.Context, config Config) error {
	def, err := config.clientDef()
	if err == nil {
		err = c.client.Update(ctx, def, false)
	}
	return binding.Error(err)
}
