package s3

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/runnel-ml/runnel/internal/fscheck"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const grader = "../../testdata/grader"

var files vfs.System

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func put(name string, content []byte) error { return vfs.Finish(must(files.Create(name)), content) }

func want(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

var busy = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
})

// breakOff sends half of an answer, and then drops the connection.
func breakOff(forward http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		whole := httptest.NewRecorder()
		forward.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
}

func TestConformance(t *testing.T) { fscheck.Run(t, register(t, server(t), secretKey), grader) }

func TestPagedListing(t *testing.T) {
	var laterPages atomic.Int32
	dir := proxy(t, func(r *http.Request, forward http.Handler) http.Handler {
		if r.URL.Query().Has("continuation-token") && laterPages.Add(1) == 2 {
			return busy
		}
		return forward
	})
	var names []string
	for i := range 9 {
		names = append(names, fmt.Sprint("n", i))
		want(t, put(vfs.Join(dir, names[i]+strings.Repeat("/inner", i%2)), []byte("x")), nil)
	}
	if got := must(files.List(dir)); !slices.Equal(got, names) || laterPages.Load() < 5 {
		t.Errorf("listed %q, with %d requests for later pages", got, laterPages.Load())
	}
}

// Each request is refused once, and each download also breaks off once.
func TestRetries(t *testing.T) {
	tries := map[string]int{}
	dir := proxy(t, func(r *http.Request, forward http.Handler) http.Handler {
		key := r.Method + r.URL.String() + r.Header.Get("Range")
		switch tries[key]++; {
		case tries[key] == 1:
			return busy
		case tries[key] == 2 && r.Header.Get("Range") != "":
			return breakOff(forward)
		}
		return forward
	})
	for _, size := range []int{100, 6 << 20} {
		name, content := vfs.Join(dir, fmt.Sprint(size)), noise(size)
		want(t, vfs.WriteFile(files, name, content), nil)
		if !bytes.Equal(must(vfs.ReadFile(files, name, size)), content) {
			t.Errorf("%s came back changed", name)
		}
	}
}

func TestOutage(t *testing.T) {
	var down, aborted atomic.Bool
	dir := proxy(t, func(r *http.Request, forward http.Handler) http.Handler {
		if r.Method == http.MethodDelete && r.URL.Query().Has("uploadId") {
			aborted.Store(true)
		} else if down.Load() && (r.Method == http.MethodGet || r.URL.Query().Get("partNumber") == "2") {
			return busy
		}
		return forward
	})
	name := vfs.Join(dir, "file")
	want(t, put(name, []byte("old")), nil)
	file := must(files.Open(name))
	defer file.Close()

	down.Store(true)
	_, err := vfs.ReadAll(file, name, 3)
	want(t, err, status.Unavailable)
	_, err = vfs.Glob(files, dir+"/*")
	want(t, err, status.Unavailable)
	want(t, put(name, noise(6<<20)), status.Unavailable)

	down.Store(false)
	if got := must(vfs.ReadAll(file, name, 3)); string(got) != "old" || !aborted.Load() {
		t.Errorf("the file holds %q; the upload was aborted: %v", got, aborted.Load())
	}
}

func TestSmallReadsShareRequests(t *testing.T) {
	const blocks = 12
	var downloads atomic.Int32
	name := proxy(t, func(r *http.Request, forward http.Handler) http.Handler {
		if r.Header.Get("Range") != "" {
			downloads.Add(1)
		}
		return forward
	})
	content := noise(blocks * blockSize)
	want(t, put(name, content), nil)
	file := must(files.Open(name))
	defer file.Close()
	read := func(from, to int) {
		piece := make([]byte, 4096)
		for offset := from; offset < to; offset += len(piece) {
			if must(file.ReadAt(piece, int64(offset))); !bytes.Equal(piece, content[offset:][:len(piece)]) {
				t.Fatalf("the bytes at %d are wrong", offset)
			}
		}
	}
	if read(5*blockSize, 5*blockSize+8192); downloads.Load() != 1 {
		t.Errorf("two small reads took %d requests", downloads.Load())
	}
	if read(0, len(content)); downloads.Load() != blocks {
		t.Errorf("%d blocks took %d requests", blocks, downloads.Load())
	}
}

func TestReplacedWhileOpen(t *testing.T) {
	name := register(t, server(t), secretKey)
	want(t, put(name, []byte("old")), nil)
	file := must(files.Open(name))
	defer file.Close()
	want(t, put(name, []byte("new")), nil)
	_, err := file.ReadAt(make([]byte, 3), 0)
	want(t, err, status.Aborted)
}

func TestRefusals(t *testing.T) {
	_, err := files.Stat(register(t, server(t), "the wrong secret"))
	want(t, err, fs.ErrPermission)
	scheme, _, _ := vfs.ParseURI(register(t, server(t), secretKey))
	want(t, files.MkdirAll(scheme+"://absent/folder"), fs.ErrNotExist)
	_, err = files.Stat(scheme + "://")
	want(t, err, status.InvalidArgument)
}

func TestCommandLine(t *testing.T) {
	program := os.Getenv("RUNNEL_COMMAND")
	if program == "" {
		t.Skip("set RUNNEL_COMMAND to the built command line")
	}
	dir := register(t, server(t), secretKey)
	fscheck.Upload(t, grader, dir)
	want(t, put(dir+"/in.json", []byte("[[1, 1, 1]]")), nil)
	_, _, key := vfs.ParseURI(dir)
	uri := "s3://" + bucket + key
	command := exec.Command(program, "run", uri, "--input", uri+"/in.json", "--output", uri+"/out.json")
	command.Env = []string{
		"AWS_ENDPOINT_URL=" + server(t), "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if out := must(vfs.ReadFile(files, dir+"/out.json", 1000)); !bytes.Contains(out, []byte("6.5")) {
		t.Errorf("the output is %s", out)
	}
}
