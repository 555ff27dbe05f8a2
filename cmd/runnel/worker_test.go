package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
)

func TestWorkerServesUntilItIsStopped(t *testing.T) {
	t.Setenv("TF_CONFIG", `{"cluster": {"ps": ["127.0.0.1:1", "127.0.0.1:0"], "worker": ["127.0.0.1:2"]}, "task": {"type": "ps", "index": 0}}`)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, stdout := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exit <- execute(ctx, []string{"worker", "--task", "1", "--folder", t.TempDir()}, stdout, stdout)
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	address, found := strings.CutPrefix(strings.TrimSpace(line), "/job:ps/replica:0/task:1 serves at grpc://")
	conn, err := cluster.Dial("the worker", address)
	if !found || err != nil {
		t.Fatalf("it printed %q: %v", line, err)
	}
	defer conn.Close()
	response, err := cluster.GetStatus.Call(ctx, conn, new(clusterpb.GetStatusRequest))
	if err != nil || response.DeviceAttributes[0].Name != "/job:ps/replica:0/task:1/device:CPU:0" {
		t.Errorf("its status is %v: %v", response, err)
	}
	if stop(); <-exit != exitOK {
		t.Error("it did not stop cleanly")
	}
}

func TestWorkerErrors(t *testing.T) {
	t.Setenv("TF_CONFIG", "")
	const one = `--cluster={"ps":["127.0.0.1:0"]}`
	for _, test := range []struct {
		args, words string
		code        int
	}{
		{"", "TF_CONFIG", exitUsage},
		{"--cluster=ps", "must look like", exitUsage},
		{`--cluster={"a":["h:1"],"b":["h:2"]}`, "--job", exitUsage},
		{one + " --tls-cert=c.pem", "tls-ca", exitUsage},
		{one + " --tls-cert=c.pem --tls-key=k.pem --tls-ca=a.pem", "c.pem", exitFailure},
		{one + " --task=1", "not in the cluster", exitFailure},
	} {
		_, stderr, code := runnel(t, append([]string{"worker"}, strings.Fields(test.args)...)...)
		if code != test.code || !strings.Contains(stderr, test.words) {
			t.Errorf("%q exits with %d: %s", test.args, code, stderr)
		}
	}
}
