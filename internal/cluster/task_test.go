package cluster

import (
	"testing"

	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
)

func TestListensOnlyOnItsOwnAddress(t *testing.T) {
	def := &clusterpb.ServerDef{Cluster: Spec{{"ps", 0}: "127.0.0.1:0"}.Def(), JobName: "ps", Protocol: "grpc"}
	task, err := NewTask(def, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = task.Stop() })
	if bound := task.listener.Addr().String(); task.Target() != "grpc://"+bound || task.Spec[task.ID] == "127.0.0.1:0" {
		t.Errorf("the task at %s listens on %s", task.Target(), bound)
	}
}

func TestParseTask(t *testing.T) {
	for name, want := range map[string]TaskID{
		"/job:ps/task:12": {"ps", 12}, "/job:worker/replica:0/task:1/device:CPU:3": {"worker", 1},
		"/job:ps": {}, "/job:ps/replica:1/task:0": {}, "/job:ps/task:-1": {}, "": {},
	} {
		if got, err := ParseTask(name); got != want || (err == nil) != (want != TaskID{}) {
			t.Errorf("%q gives %v, %v", name, got, err)
		}
	}
}
