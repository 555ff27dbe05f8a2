package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// MaxTasks bounds the tasks of a job.
const MaxTasks = 1 << 20

// TaskID identifies a task of a cluster.
type TaskID struct {
	Job   string
	Index int
}

// String returns the task's full name, such as /job:worker/replica:0/task:1.
func (id TaskID) String() string { return fmt.Sprintf("/job:%s/replica:0/task:%d", id.Job, id.Index) }

// Compare orders tasks by job and then by index.
func (id TaskID) Compare(other TaskID) int {
	return cmp.Or(cmp.Compare(id.Job, other.Job), cmp.Compare(id.Index, other.Index))
}

var (
	jobName  = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]*$`)
	taskName = regexp.MustCompile(`^/job:([^/]+)(?:/replica:0)?/task:(\d{1,9})(?:/[^/]+)?$`)
)

// ParseTask returns the task that a task's or a device's name gives.
func ParseTask(name string) (TaskID, error) {
	parts := taskName.FindStringSubmatch(name)
	if parts == nil {
		return TaskID{}, status.Invalidf("%q does not name a task, as /job:worker/replica:0/task:0 does", name)
	}
	index, err := strconv.Atoi(parts[2])
	return TaskID{parts[1], index}, err
}

// Spec gives the host:port of each task of a cluster.
type Spec map[TaskID]string

// SpecOf checks and converts a ClusterDef.
func SpecOf(def *pb.ClusterDef) (Spec, error) {
	spec := Spec{}
	for _, job := range def.GetJob() {
		if !jobName.MatchString(job.Name) {
			return nil, status.Invalidf("a job's name must be a letter and then letters, digits and underscores, not %q", job.Name)
		}
		for index, address := range job.Tasks {
			id := TaskID{job.Name, int(index)}
			if _, repeated := spec[id]; repeated || index < 0 || index >= MaxTasks {
				return nil, status.Invalidf("task %d of job %q is out of range or given twice", index, job.Name)
			}
			spec[id] = address
		}
	}
	const connectionBytes = 64 << 10
	if err := limits.Reserve(tensor.MulDims(len(spec), connectionBytes)); err != nil {
		return nil, fmt.Errorf("a cluster of %d tasks: %w", len(spec), err)
	}
	return spec, nil
}

// Tasks returns the tasks in order.
func (s Spec) Tasks() []TaskID { return slices.SortedFunc(maps.Keys(s), TaskID.Compare) }

// Def converts s to a ClusterDef.
func (s Spec) Def() *pb.ClusterDef {
	def := new(pb.ClusterDef)
	for _, id := range s.Tasks() {
		if len(def.Job) == 0 || def.Job[len(def.Job)-1].Name != id.Job {
			def.Job = append(def.Job, &pb.JobDef{Name: id.Job, Tasks: map[int32]string{}})
		}
		def.Job[len(def.Job)-1].Tasks[int32(id.Index)] = s[id]
	}
	return def
}

// Address returns the host:port of a task, or an error if the cluster lacks it.
func (s Spec) Address(id TaskID) (string, error) {
	address, found := s[id]
	if !found {
		return "", status.Invalidf("%v is not in the cluster, whose tasks are %v", id, s.Tasks())
	}
	return address, nil
}

// Find returns the task that a task's or a device's name gives, or an error if the cluster lacks it.
func (s Spec) Find(name string) (TaskID, error) {
	id, err := ParseTask(name)
	if err == nil {
		_, err = s.Address(id)
	}
	return id, err
}

// Jobs returns each job's addresses by index, with an empty one where there is no task.
func (s Spec) Jobs() map[string][]string {
	jobs := map[string][]string{}
	for _, id := range s.Tasks() {
		jobs[id.Job] = append(append(jobs[id.Job], make([]string, id.Index-len(jobs[id.Job]))...), s[id])
	}
	return jobs
}

// SpecOfJobs is the inverse of Spec.Jobs.
func SpecOfJobs(jobs map[string][]string) Spec {
	spec := Spec{}
	for job, addresses := range jobs {
		for index, address := range addresses {
			if address != "" {
				spec[TaskID{job, index}] = address
			}
		}
	}
	return spec
}
