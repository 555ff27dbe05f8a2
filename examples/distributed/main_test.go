package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/tftest"
)

const epochs = 3

func TestMain(m *testing.M) {
	tftest.Role("worker", func() error {
		return run(context.Background(), settings{epochs, os.Args[1]}, stalling(os.Getenv("STALL_AT")))
	})
	m.Run()
}

// stalling prints, but never returns from a line that starts with its text, so that a test can kill the process there.
type stalling string

func (s stalling) Write(line []byte) (int, error) {
	n, err := os.Stdout.Write(line)
	if s != "" && bytes.HasPrefix(line, []byte(s)) {
		_, _ = os.Stdin.Read(make([]byte, 1))
		os.Exit(1)
	}
	return n, err
}

// trainThree runs three workers, kills and restarts the victim if there is one, and returns the last checkpoint's data.
func trainThree(t *testing.T, victim int) []byte {
	c, dir := clustertest.New(t, "worker", "worker", "worker"), t.TempDir()
	workers := make([]*tftest.Process, 3)
	start := func(i int, stall string) {
		workers[i] = tftest.StartRole(t, "worker", []string{c.TFConfig("worker", i), "STALL_AT=" + stall}, dir)
	}
	for i := range workers {
		start(i, map[int]string{victim: "epoch 2:"}[i])
	}
	if victim >= 0 {
		workers[victim].Expect("epoch 2:")
		workers[victim].Kill()
		for i, p := range workers {
			if i != victim {
				if cause := p.Expect("joining again after:"); !strings.Contains(cause, "/job:worker/replica:0/task:") {
					t.Errorf("worker %d names no task in: %s", i, cause)
				}
			}
		}
		start(victim, "")
		if line := workers[victim].Expect("worker"); line != fmt.Sprintf("%d of 3 starts after epoch 2", victim) {
			t.Errorf("the new process says: worker %s", line)
		}
	}
	for i, p := range workers {
		var accuracy float64
		if _, err := fmt.Sscanf(p.Expect(fmt.Sprintf("epoch %d:", epochs)), "test accuracy %f", &accuracy); err != nil || accuracy < 75 {
			t.Errorf("worker %d ends with an accuracy of %v%%: %v", i, accuracy, err)
		}
		if _, err := p.Wait(); err != nil {
			t.Errorf("worker %d: %v", i, err)
		}
	}
	files, _ := filepath.Glob(filepath.Join(dir, fmt.Sprintf("*-%d.data-*", epochs)))
	if len(files) != 1 {
		t.Fatalf("the last checkpoint's data is in %q", files)
	}
	data, err := os.ReadFile(files[0])
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestResumesAfterAWorkerIsKilled(t *testing.T) {
	undisturbed := trainThree(t, -1)
	for role, victim := range map[string]int{"leader": 0, "follower": 2} {
		t.Run(role, func(t *testing.T) {
			if !bytes.Equal(trainThree(t, victim), undisturbed) {
				t.Error("the last checkpoint differs from that of a run in which nobody was killed")
			}
		})
	}
}

func TestManifestNamesEveryPod(t *testing.T) {
	manifest, err := os.ReadFile("kubernetes.yaml")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TF_CONFIG", strings.ReplaceAll(string(regexp.MustCompile(`(?s)\{"cluster".*?\}\}`).Find(manifest)), "$(INDEX)", "3"))
	config, err := cluster.ConfigFromEnv()
	pods := len(config.Jobs[config.Job])
	if err != nil || config.Index != 3 || !bytes.Contains(manifest, fmt.Appendf(nil, "completions: %d\n  parallelism: %[1]d\n", pods)) {
		t.Errorf("TF_CONFIG gives %+v, which does not fit the Job: %v", config, err)
	}
}
