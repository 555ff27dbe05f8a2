//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func unusedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// serveAndGrade runs a server of the grader, has it answer under a name, and ends it with SIGTERM. It returns the log.
func serveAndGrade(t *testing.T, name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	logReader, logWriter := io.Pipe()
	exited := make(chan int, 1)
	go func() {
		exited <- execute(ctx, append(args, "--log_format=json", "--port=0", "--rest_api_port="+unusedPort(t)), io.Discard, logWriter)
		_ = logWriter.Close()
	}()
	var log, answer string
	for lines := bufio.NewScanner(logReader); lines.Scan(); {
		var entry struct{ Msg, REST string }
		if log += lines.Text() + "\n"; json.Unmarshal(lines.Bytes(), &entry) != nil {
			t.Errorf("a line of the log is not JSON: %s", lines.Text())
		}
		if entry.Msg != "serving" {
			continue
		}
		response, err := http.Post("http://"+entry.REST+"/v1/models/"+name+":predict", "", strings.NewReader(`{"instances": [[1, 2, 3]]}`))
		if err == nil {
			text, _ := io.ReadAll(response.Body)
			answer, _ = string(text), response.Body.Close()
		}
		_ = syscall.Kill(syscall.Getpid(), syscall.SIGTERM)
	}
	if code := <-exited; code != exitOK || ctx.Err() != nil || answer != `{"predictions":[{"passed":true,"score":14.5}]}`+"\n" {
		t.Errorf("it answered %q and exited with %d:\n%s", answer, code, log)
	}
	return log
}

func TestServe(t *testing.T) {
	wantAll(t, serveAndGrade(t, "grader", "serve", "../../testdata/grader/"), `"rest":"127.0.0.1:`, "draining")

	log := serveAndGrade(t, "scores", commandLine("/usr/bin/tensorflow_model_server", strings.Fields(`--model_name=scores
		--model_base_path=../../testdata/grader --saved_model_tags=serve --enable_batching=true --enable_model_warmup=false
		--file_system_poll_wait_seconds=-1 --rest_api_timeout_in_ms=0 --tensorflow_intra_op_parallelism=1 --tensorflow_inter_op_parallelism=0
		--rest_api_num_threads=16 --flush_filesystem_caches=false --enable_profiler --enable_grpc_healthcheck_service=true`))...)
	wantAll(t, log, `"flag":"rest_api_num_threads"`, `"flag":"enable_profiler"`)

	dockerfile, _ := os.ReadFile("../../Dockerfile")
	_, list, _ := strings.Cut(string(dockerfile), "\nENTRYPOINT ")
	var entrypoint []string
	if err := json.Unmarshal([]byte(list), &entrypoint); err != nil {
		t.Fatal(err)
	}
	t.Setenv("MODEL_BASE_PATH", "../../testdata")
	t.Setenv("MODEL_NAME", "grader")
	serveAndGrade(t, "grader", append(entrypoint[1:], "--host=127.0.0.1")...)
}

func TestServeRefuses(t *testing.T) {
	t.Setenv("MODEL_BASE_PATH", "")
	for _, c := range []struct {
		args, cause string
		code        int
	}{
		{"", "give MODEL", exitUsage},
		{"a --model_base_path=b", "only one", exitUsage},
		{"a --port=8501", "must differ", exitUsage},
		{"a --host=", "cannot be empty", exitUsage},
		{"--model_base_path=a --port=0", "nothing to listen on", exitUsage},
		{"a --batching_parameters_file=b", "needs --enable_batching", exitUsage},
		{"a --use_alts_credentials", "not supported", exitUsage},
		{"a --rest_api_timeout_in_ms=soon", "want a number", exitUsage},
		{"no-such-model", "no-such-model", exitFailure},
		{digits + " --memory_limit=1KB", "limit", exitFailure},
	} {
		if _, stderr, code := runnel(t, strings.Fields("serve "+c.args)...); code != c.code || !strings.Contains(stderr, c.cause) {
			t.Errorf("serve %s exited with %d: %s", c.args, code, stderr)
		}
	}
}
