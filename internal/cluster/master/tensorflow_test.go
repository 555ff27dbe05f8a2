package master_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tftest"
)

// TestBesideTensorFlow has one cluster of four tasks, to start TensorFlow only twice. Python is the client and the real worker.
func TestBesideTensorFlow(t *testing.T) {
	clustertest.NoLeaks(t)
	t.Setenv("RUNNEL_CLUSTER_FOLDERS", t.TempDir())
	layout := clustertest.New(t, "ps", "worker", "realps", "realworker")
	python := tftest.StartPython(t, []string{layout.TFConfig("realworker", 0)}, "testdata/client.py")
	realPS := layout.StartTensorFlow(t, "realps", 0)
	ps, worker := layout.StartRunnel(t, "ps", 0), layout.Start(t, "worker", 0, impatient)
	scenarios := strings.Fields(python.Expect("scenarios"))
	realPS.Expect("ready")
	ps.Expect("ready")

	for _, roles := range []struct{ master, ps, worker string }{
		{"worker", "worker", "worker"},
		{"ps", "ps", "realworker"},
		{"realworker", "ps", "realworker"},
		{"worker", "realps", "worker"},
		{"realps", "realps", "worker"},
		{"worker", "realps", "realworker"},
	} {
		t.Run(fmt.Sprintf("master=%s,ps=%s,worker=%s", roles.master, roles.ps, roles.worker), func(t *testing.T) {
			for _, scenario := range scenarios {
				t.Run(scenario, func(t *testing.T) {
					python.Send(fmt.Sprintf("%s %s /job:%s /job:%s", scenario, layout.Target(roles.master, 0), roles.ps, roles.worker))
					if result := python.Expect("result"); result != "ok" {
						t.Error(strings.ReplaceAll(result, `\n`, "\n"))
					}
				})
			}
		})
	}
	t.Run("random programs", func(t *testing.T) {
		checkRandomPrograms(t, worker.Target(), 10, "/job:worker", "/job:realps", "/job:realworker")
	})
	t.Run("a Go client of a real master", func(t *testing.T) {
		checkPartialRuns(t, layout.Target("realworker", 0), "ps", "worker")
	})
	t.Run("a session's own cluster", func(t *testing.T) {
		own, real := worker.Spec[worker.ID], layout.Spec[cluster.TaskID{Job: "realps"}]
		checkOwnCluster(t, own, real)
		checkOwnCluster(t, real, own)
	})
	awaitHoldings(t, 0, worker)

	t.Run("lost parameter servers", func(t *testing.T) {
		underRunnel, underTensorFlow := newStuck(t, worker.Target(), "realps", "worker"), newStuck(t, layout.Target("realworker", 0), "realps", "worker")
		killed := newStuck(t, layout.Target("realworker", 0), "ps", "worker")
		ended := killed.start(t.Context(), t, worker)
		ps.Kill()
		checkError(t, <-ended, status.Unavailable, "/job:ps/replica:0/task:0")

		ended = underRunnel.start(t.Context(), t, worker)
		realPS.Freeze()
		underTensorFlow.expectError(status.Unavailable, "/job:realps/replica:0/task:0", nil, underTensorFlow.quick)
		checkError(t, <-ended, status.Unavailable, "/job:realps/replica:0/task:0")
		realPS.Kill()
		python.Kill() // or closing its sessions would wait for the lost tasks
	})
}
