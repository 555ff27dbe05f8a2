package remote

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/tftest"
)

func TestPythonUsesARunnelTask(t *testing.T) {
	c, folder := clustertest.New(t, "worker", "worker"), t.TempDir()
	env := []string{"TF_ENABLE_ONEDNN_OPTS=1", "RUNNEL_CLUSTER_FOLDERS=" + folder}
	other := c.StartTensorFlow(t, "worker", 1, env...)
	c.StartRunnel(t, "worker", 0, env...)
	client := tftest.StartPython(t, append(env, c.TFConfig("worker", 0)), "testdata/client.py")
	client.Expect("kill")
	other.Kill()
	client.Send("killed")
	client.Expect("done")
}

func TestAParameterServerGivesTensorFlowsLosses(t *testing.T) {
	for _, oneDNN := range []string{"TF_ENABLE_ONEDNN_OPTS=0", "TF_ENABLE_ONEDNN_OPTS=1"} {
		t.Run(oneDNN, func(t *testing.T) {
			t.Parallel()
			theirs, ours := clustertest.New(t, "worker", "ps"), clustertest.New(t, "ps")
			coordinator := tftest.StartPython(t, []string{oneDNN, theirs.TFConfig("ps", 0)}, "testdata/strategy.py")
			ours.StartRunnel(t, "ps", 0)
			train := func(c clustertest.Cluster) (losses []float64) {
				coordinator.Send(c.Spec[cluster.TaskID{Job: "ps"}])
				check(json.Unmarshal([]byte(coordinator.Expect("losses")), &losses))
				return losses
			}
			want, got := train(theirs), train(ours)
			t.Log("with a real ps", want, "and with ours", got)
			if last := len(want) - 2; want[last] > 0.8*want[0] {
				t.Errorf("the model did not learn: %v", want)
			}
			for i := range want {
				if math.Abs(got[i]-want[i]) > 1e-4*want[i] {
					t.Errorf("figure %d is %v, but %v with a real ps", i, got[i], want[i])
				}
			}
		})
	}
}
