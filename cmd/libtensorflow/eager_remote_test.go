package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/tftest"
)

// startPair builds one program against a library, starts it as a worker and as a client, and returns the client.
func startPair(b *testing.B, dir string) *tftest.Process {
	program := filepath.Join(b.TempDir(), "bench")
	compile := exec.Command("cc", "-O2", "-I"+includeDir, "-o", program, "testdata/remote/bench.c", "-rdynamic",
		"-L"+dir, "-ltensorflow", "-ltensorflow_framework", "-Wl,--disable-new-dtags,-rpath,"+dir)
	if output, err := compile.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	var ports []string
	for _, address := range tftest.Addresses(b, 2) {
		ports = append(ports, strings.TrimPrefix(address, "127.0.0.1:"))
	}
	tftest.Start(b, nil, program, ports[0], ports[1], "worker")
	return tftest.Start(b, nil, program, ports[0], ports[1], "client")
}

// BenchmarkRemoteOp times a scalar addition on another process, with this library and with TensorFlow's in turns.
func BenchmarkRemoteOp(b *testing.B) {
	ours, python := os.Getenv("RUNNEL_LIB"), os.Getenv("RUNNEL_TF_PYTHON")
	if ours == "" || python == "" {
		b.Skip("this needs RUNNEL_LIB, and TensorFlow's library beside RUNNEL_TF_PYTHON")
	}
	clients := []*tftest.Process{startPair(b, ours), startPair(b, filepath.Join(python, "../../lib"))}
	const ops = 500
	for _, kind := range []string{"fetched", "sync", "async"} {
		run := func(client *tftest.Process) float64 {
			client.Send(fmt.Sprint(kind, " ", ops))
			seconds, err := strconv.ParseFloat(client.Expect("seconds"), 64)
			if err != nil {
				b.Fatal(err)
			}
			return seconds
		}
		run(clients[0])
		run(clients[1])
		b.Run(kind, func(b *testing.B) {
			var runnel, tensorflow float64
			for b.Loop() {
				runnel, tensorflow = runnel+run(clients[0]), tensorflow+run(clients[1])
			}
			b.ReportMetric(runnel*1e9/float64(ops*b.N), "ns/op")
			b.ReportMetric(tensorflow*1e9/float64(ops*b.N), "tensorflow-ns/op")
			b.ReportMetric(runnel/tensorflow, "ratio")
		})
	}
}
