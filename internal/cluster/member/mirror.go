package member

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

func replicaJobs(own string) []string {
	if jobs := []string{"chief", "worker"}; slices.Contains(jobs, own) {
		return jobs
	}
	return []string{own}
}

// Replicas returns the tasks that run the same program as those of a job, in the order of their ranks.
func Replicas(spec cluster.Spec, job string) []cluster.TaskID {
	return slices.DeleteFunc(spec.Tasks(), func(id cluster.TaskID) bool { return !slices.Contains(replicaJobs(job), id.Job) })
}

// Mirror adds to a task's definition what MultiWorkerMirroredStrategy would, where it says nothing
// else: a leader and a coordination service. It returns the tasks that take part, in the order of their ranks.
func Mirror(def *clusterpb.ServerDef) ([]cluster.TaskID, error) {
	spec, err := cluster.SpecOf(def.Cluster)
	if err != nil {
		return nil, err
	}
	if _, err := spec.Address(cluster.TaskID{Job: def.JobName, Index: int(def.TaskIndex)}); err != nil {
		return nil, err
	}
	jobs, replicas := replicaJobs(def.JobName), Replicas(spec, def.JobName)
	service := &pb.CoordinationServiceConfig{ServiceType: "standalone", ServiceLeader: replicas[0].String()}
	if len(def.DefaultSessionConfig.GetExperimental().GetCoordinationConfig().GetCoordinatedJobList()) == 0 {
		addresses := spec.Jobs()
		for _, job := range jobs {
			if slices.Contains(addresses[job], "") {
				return nil, status.Invalidf("the tasks of job %q must be numbered without gaps", job)
			}
			service.CoordinatedJobList = append(service.CoordinatedJobList, &pb.CoordinatedJob{Name: job, NumTasks: int32(len(addresses[job]))})
		}
	}
	config := &pb.ConfigProto{Experimental: &pb.ConfigProto_Experimental{CollectiveGroupLeader: replicas[0].String(), CoordinationConfig: service}}
	if def.DefaultSessionConfig != nil {
		proto.Merge(config, def.DefaultSessionConfig)
	}
	def.DefaultSessionConfig = config
	return replicas, nil
}
