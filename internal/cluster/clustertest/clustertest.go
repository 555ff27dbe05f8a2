// Package clustertest lays out clusters on 127.0.0.1 and starts their tasks: in this process, as other
// processes of the test binary, or as real TensorFlow.
package clustertest

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/tftest"
)

//go:embed testdata/server.py
var serverScript string

// Cluster is a layout of tasks on ports that were free.
type Cluster struct{ cluster.Spec }

// New returns a cluster with one task for each name of a job, as in New(t, "ps", "worker", "worker").
func New(t testing.TB, jobs ...string) Cluster {
	c, counts := Cluster{cluster.Spec{}}, map[string]int{}
	for i, address := range tftest.Addresses(t, len(jobs)) {
		c.Spec[cluster.TaskID{Job: jobs[i], Index: counts[jobs[i]]}] = address
		counts[jobs[i]]++
	}
	return c
}

// ServerDef returns the definition of one task.
func (c Cluster) ServerDef(job string, index int) *clusterpb.ServerDef {
	return &clusterpb.ServerDef{Cluster: c.Def(), JobName: job, TaskIndex: int32(index), Protocol: "grpc"}
}

// Target returns the session target of one task.
func (c Cluster) Target(job string, index int) string {
	return "grpc://" + c.Spec[cluster.TaskID{Job: job, Index: index}]
}

// TFConfig returns "TF_CONFIG=..." for one task's environment.
func (c Cluster) TFConfig(job string, index int) string {
	text, _ := json.Marshal(c.Jobs()) // strings always encode
	return fmt.Sprintf(`TF_CONFIG={"cluster": %s, "task": {"type": %q, "index": %d}}`, text, job, index)
}

// Start starts a task in this process, until the test ends. It has the services that the test binary has added.
func (c Cluster) Start(t testing.TB, job string, index int, options cluster.Options) *cluster.Task {
	t.Helper()
	return StartDef(t, c.ServerDef(job, index), options)
}

// StartDef is Cluster.Start for a definition that the test has changed.
func StartDef(t testing.TB, def *clusterpb.ServerDef, options cluster.Options) *cluster.Task {
	t.Helper()
	task, err := cluster.NewTask(def, options)
	if err == nil {
		err = task.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := task.Stop(); err != nil {
			t.Error(err)
		}
	})
	return task
}

// StartTensorFlow starts a real server, which prints "ready" once it serves. Without TensorFlow it skips the test.
func (c Cluster) StartTensorFlow(t testing.TB, job string, index int, env ...string) *tftest.Process {
	t.Helper()
	return tftest.StartPython(t, append(env, c.TFConfig(job, index)), "-c", serverScript)
}

// StartRunnel is StartTensorFlow for a process of the test binary, whose TestMain must have called [Main].
func (c Cluster) StartRunnel(t testing.TB, job string, index int, env ...string) *tftest.Process {
	t.Helper()
	return tftest.StartRole(t, "task", append(env, c.TFConfig(job, index)))
}

// Main is for TestMain. In a process that StartRunnel began, it serves and never returns.
func Main() {
	tftest.Role("task", func() error {
		spec, id, err := cluster.ParseTFConfig(os.Getenv("TF_CONFIG"))
		if err != nil {
			return err
		}
		task, err := cluster.NewTask(Cluster{spec}.ServerDef(id.Job, id.Index), cluster.Options{})
		if err == nil {
			err = task.Start()
		}
		if err != nil {
			return err
		}
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test ends, however it does
		return task.Stop()
	})
}

// NoLeaks fails the test if, after the cleanups that are added later, a goroutine remains that began after this call.
// It cannot serve in a parallel test.
func NoLeaks(t testing.TB) {
	before := goroutines()
	t.Cleanup(func() {
		var left []string
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			left = nil
			for id, stack := range goroutines() {
				// The workers that run kernels belong to the process.
				if _, old := before[id]; !old && !strings.Contains(stack, "/internal/cpu.") && !strings.Contains(stack, "os/signal.") {
					left = append(left, stack)
				}
			}
			if left == nil {
				return
			}
		}
		t.Errorf("%d goroutines are left:\n%s", len(left), strings.Join(left, "\n\n"))
	})
}

// goroutines returns the stacks by id.
func goroutines() map[string]string {
	dump := make([]byte, 4<<20)
	stacks := map[string]string{}
	for stack := range strings.SplitSeq(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		id, _, _ := strings.Cut(stack, " [")
		stacks[id] = stack
	}
	return stacks
}
