package serving_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	grpcstatus "google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving"
)

// patience is how long a test waits for something that must happen.
const patience = time.Minute

var names atomic.Int64

func uniqueName() string { return fmt.Sprint("serving", names.Add(1)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("gave up waiting for an event")
	}
	return value
}

func later[T any](task func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- task() }()
	return result
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %.2000s", part, text)
		}
	}
}

// tempFile writes a file in one step, so that a poll never sees half of it.
func tempFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "file")
	rewrite(t, name, text)
	return name
}

func rewrite(t *testing.T, name, text string) {
	check(t, os.WriteFile(name+".new", []byte(text), 0o600))
	check(t, os.Rename(name+".new", name))
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// settings serves the probe's version 2 as "m", unless a test changes that.
func settings(t *testing.T) serving.Options {
	o := serving.Defaults()
	o.GRPCAddress, o.RESTAddress, o.MetricsPath = "127.0.0.1:0", "127.0.0.1:0", "/metrics"
	o.ModelName, o.BasePath = "m", t.TempDir()
	o.PollFolders, o.PollConfig, o.Settle, o.RESTTimeout, o.DrainTimeout = 5*time.Millisecond, 5*time.Millisecond, time.Millisecond, 2*patience, patience
	o.Log = slog.New(slog.DiscardHandler)
	addVersions(t, o.BasePath, 2)
	return o
}

// server is a running server, with clients of both kinds.
type server struct {
	*serving.Server
	t    *testing.T
	log  *logBuffer
	http *http.Client
	conn *grpc.ClientConn
	stop context.CancelFunc
	wait func() error
}

func start(t *testing.T, options serving.Options) *server {
	t.Helper()
	ctx, stop := context.WithCancel(context.Background())
	s := &server{t: t, log: new(logBuffer), stop: stop, http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	options.Log = slog.New(slog.NewTextHandler(s.log, nil))
	var err error
	s.Server, err = serving.Start(ctx, options)
	check(t, err)
	s.wait = sync.OnceValue(s.Wait)
	s.conn = must(grpc.NewClient(s.GRPCAddress, grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() {
		s.http.CloseIdleConnections()
		_ = s.conn.Close()
		stop()
		if _ = s.wait(); t.Failed() {
			t.Logf("the server's log:\n%.5000s", s.log)
		}
	})
	return s
}

// answer is the outcome of a REST request. A failure to get one has code 0.
type answer struct {
	code   int
	body   string
	header http.Header
}

func (s *server) send(ctx context.Context, method, path string, body io.Reader, headers ...string) answer {
	request := must(http.NewRequestWithContext(ctx, method, "http://"+s.RESTAddress+path, body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.http.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{body: err.Error()}
	}
	return answer{response.StatusCode, strings.TrimSpace(string(text)), response.Header}
}

func (s *server) get(path string) answer { return s.send(s.t.Context(), http.MethodGet, path, nil) }

func (s *server) post(path, body string) answer {
	return s.send(s.t.Context(), http.MethodPost, "/v1/models/"+path, strings.NewReader(body))
}

func (a answer) is(t *testing.T, want string) {
	t.Helper()
	if a.code != http.StatusOK || a.body != want {
		t.Errorf("got %d %.500s, want %s", a.code, a.body, want)
	}
}

func (a answer) fails(t *testing.T, code int, parts ...string) {
	t.Helper()
	if a.code != code || !strings.HasPrefix(a.body, `{"error":"`) {
		t.Errorf("got %d %.500s, want an error with code %d", a.code, a.body, code)
	}
	wantAll(t, a.body, parts...)
}

// weight returns the probe's weight at a model's path, or 0 if the request fails.
func (s *server) weight(path string) (w int) {
	_, _ = fmt.Sscanf(s.post(path+":predict", `{"instances":[[1]]}`).body, `{"predictions":[[%d.0]]}`, &w)
	return w
}

// states lists a model's versions, as in "3:END:DATA_LOSS 2:AVAILABLE".
func (s *server) states(model string) string {
	response := new(servingpb.GetModelStatusResponse)
	if err := s.call("ModelService/GetModelStatus", &servingpb.GetModelStatusRequest{ModelSpec: &servingpb.ModelSpec{Name: model}}, response); err != nil {
		return err.Error()
	}
	var states []string
	for _, v := range response.ModelVersionStatus {
		state := fmt.Sprintf("%d:%v", v.Version, v.State)
		if v.Status.ErrorCode != 0 {
			state += fmt.Sprintf(":%v", codes.Code(v.Status.ErrorCode))
		}
		states = append(states, state)
	}
	return strings.Join(states, " ")
}

func (s *server) awaitStates(model, want string) {
	s.t.Helper()
	eventually(s.t, "the states are "+want, func() bool { return s.states(model) == want })
}

func (s *server) call(method string, request, response proto.Message, options ...grpc.CallOption) error {
	return s.conn.Invoke(s.t.Context(), "/tensorflow.serving."+method, request, response, options...)
}

// message parses a message in text form.
func message[T any, M interface {
	*T
	proto.Message
}](format string, args ...any) M {
	m := M(new(T))
	if err := prototext.Unmarshal(fmt.Appendf(nil, format, args...), m); err != nil {
		panic(err)
	}
	return m
}

func wantCode(t *testing.T, err error, code codes.Code, parts ...string) {
	t.Helper()
	if grpcstatus.Code(err) != code {
		t.Errorf("got %v, want code %v", err, code)
	}
	wantAll(t, grpcstatus.Convert(err).Message(), parts...)
}

func wantMessage(t *testing.T, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Errorf("got %.1000v, want %.1000v", prototext.Format(got), prototext.Format(want))
	}
}
