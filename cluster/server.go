package cluster

import (
	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/collective"
	"github.com/runnel-ml/runnel/internal/cluster/coordination"
	"github.com/runnel-ml/runnel/internal/cluster/member"
	"github.com/runnel-ml/runnel/internal/pb"
)

func init() {
	cluster.AddService(collective.Serve)
	cluster.AddService(coordination.Serve)
}

// Server is a task that runs what others send it, as tf.distribute.Server does: a parameter server,
// a worker, or the target of sessions. Make one with [NewServer]. It is safe for concurrent use.
type Server struct{ task *cluster.Task }

// NewServer returns a server that holds its port, but answers only after [Server.Start].
// If the task's address has port 0, the system chooses one.
// Collectives in its graphs have the leader that [Join] would choose, unless the config has a ServerDef.
func NewServer(config Config) (*Server, error) {
	def, err := config.serverDef()
	if err != nil {
		return nil, binding.Error(err)
	}
	if replicas := member.Replicas(cluster.SpecOfJobs(config.Jobs), config.Job); len(replicas) > 0 {
		def.DefaultSessionConfig = &pb.ConfigProto{Experimental: &pb.ConfigProto_Experimental{CollectiveGroupLeader: replicas[0].String()}}
	}
	task, err := cluster.NewTask(def, config.options())
	if err != nil {
		return nil, binding.Error(err)
	}
	return &Server{task}, nil
}

// Start begins to answer. Starting again does nothing, but a server that has stopped cannot start.
func (s *Server) Start() error { return binding.Error(s.task.Start()) }

// Stop fails the calls in flight, and frees the port, the variables and all else that the server holds.
func (s *Server) Stop() error { return binding.Error(s.task.Stop()) }

// Join waits until the server has stopped. It returns an error if anything but [Server.Stop] stopped it.
func (s *Server) Join() error { return binding.Error(s.task.Join()) }

// Target returns grpc://host:port, the target of a session on this server.
func (s *Server) Target() string { return s.task.Target() }
