package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/runnel-ml/runnel/cluster"
	tasks "github.com/runnel-ml/runnel/internal/cluster"
)

type workerFlags struct {
	config        cluster.Config
	jobs          string
	cert, key, ca string
}

func workerCommand() *cobra.Command {
	f := new(workerFlags)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Serve as a task of a TensorFlow cluster",
		Long: `Serve as a worker or a parameter server, as tf.distribute.Server does, until SIGTERM or an interrupt.
The cluster and the task come from TF_CONFIG, or from flags, which take precedence.

A task runs any graph that it is sent, and the protocol has no authentication. So it listens only
on its own address, and its ops may use files only in the folders that you name. Keep it on a
network that you trust, or give it the three TLS files.`,
		Example: `  TF_CONFIG='{"cluster": {"ps": ["10.0.0.1:2222"], "worker": ["10.0.0.2:2222"]}, "task": {"type": "ps", "index": 0}}' runnel worker
  runnel worker --cluster '{"worker": ["127.0.0.1:2222"]}' --folder /data/checkpoints`,
		Args: cobra.NoArgs,
		RunE: work(f.run),
	}
	flags, c := cmd.Flags(), &f.config
	flags.StringVar(&f.jobs, "cluster", "", "each job's addresses, as `JSON`")
	flags.StringVar(&c.Job, "job", "", "this task's job, if the cluster has several")
	flags.IntVar(&c.Index, "task", 0, "this task's `index` in its job")
	flags.StringVar(&c.Listen, "listen", "", "listen on `host:port`, and not on the task's address")
	flags.StringArrayVar(&c.Folders, "folder", nil, "let ops read and write in a `folder` or under a URI; repeat for more")
	flags.StringVar(&f.cert, "tls-cert", "", "this task's certificate, a PEM `file`, for mutual TLS")
	flags.StringVar(&f.key, "tls-key", "", "the `file` of that certificate's key")
	flags.StringVar(&f.ca, "tls-ca", "", "the `file` of the authority that signs all tasks' certificates")
	flags.DurationVar(&c.Timeout, "timeout", 0, "how long to wait for a live peer to do its part (default 5m)")
	flags.DurationVar(&c.PeerTimeout, "peer-timeout", 0, "how long a peer may be silent before it counts as frozen (default 8s)")
	flags.DurationVar(&c.StartupTimeout, "startup-timeout", 0, "how long to wait for a peer to start (default 10m)")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key", "tls-ca")
	return cmd
}

func (f *workerFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.chooseTask(cmd); err != nil {
		return err
	}
	if cmd.Flags().Changed("tls-cert") {
		var err error
		if f.config.TLS, err = cluster.MutualTLS(f.cert, f.key, f.ca); err != nil {
			return err
		}
	}
	ctx, stopCatching := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
	defer stopCatching()
	server, err := cluster.NewServer(f.config)
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() {
		stopCatching()    // so that a second signal ends the process
		_ = server.Stop() // Join has the outcome
	})()
	fmt.Fprintf(cmd.OutOrStdout(), "%v serves at %s\n", tasks.TaskID{Job: f.config.Job, Index: f.config.Index}, server.Target())
	return server.Join()
}

// chooseTask takes from TF_CONFIG what the flags leave out.
func (f *workerFlags) chooseTask(cmd *cobra.Command) error {
	c, given := &f.config, cmd.Flags().Changed
	if os.Getenv("TF_CONFIG") != "" {
		env, err := cluster.ConfigFromEnv()
		if err != nil {
			return err
		}
		if c.Jobs = env.Jobs; !given("job") {
			c.Job = env.Job
		}
		if !given("task") {
			c.Index = env.Index
		}
	}
	if given("cluster") {
		spec, err := tasks.ParseSpec([]byte(f.jobs))
		if err != nil {
			return usagef("--cluster: %w", err)
		}
		c.Jobs = spec.Jobs()
	}
	switch {
	case len(c.Jobs) == 0:
		return usagef("give --cluster, or set TF_CONFIG")
	case c.Job == "" && len(c.Jobs) > 1:
		return usagef("the cluster has several jobs: give --job")
	case c.Job == "":
		for job := range c.Jobs {
			c.Job = job
		}
	}
	return nil
}
