package serving_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving"
	"github.com/runnel-ml/runnel/internal/status"
)

func (s *server) holdOverREST(ctx context.Context, g *gate) <-chan answer {
	return later(func() answer {
		return s.send(ctx, http.MethodPost, "/v1/models/m:predict", strings.NewReader(g.body()))
	})
}

func (s *server) holdOverGRPC(ctx context.Context, g *gate) <-chan error {
	request := &servingpb.PredictRequest{ModelSpec: &servingpb.ModelSpec{Name: "m", SignatureName: "hold"}, Inputs: g.inputs()}
	return later(func() error {
		return s.conn.Invoke(ctx, "/tensorflow.serving."+predict, request, new(servingpb.PredictResponse))
	})
}

func batched(t *testing.T, parameters string) serving.Options {
	o := settings(t)
	o.Batching, o.BatchingFile = true, tempFile(t, parameters)
	return o
}

func TestFullQueueRefuses(t *testing.T) {
	plain := settings(t)
	plain.Runs, plain.MaxQueued = 1, 2
	for _, o := range []serving.Options{plain, batched(t, "num_batch_threads { value: 1 } max_batch_size { value: 1 } max_enqueued_batches { value: 2 }")} {
		s, g := start(t, o), newGate()
		held := s.holdOverREST(t.Context(), g)
		receive(t, g.entered)
		answers := make(chan answer)
		for range 5 {
			go func() { answers <- s.post("m:predict", `{"inputs": [[1]]}`) }()
		}
		for range 3 {
			receive(t, answers).fails(t, 429, "is full")
		}
		_, err := s.predict(`model_spec { name: "m" } %s`, three)
		wantCode(t, err, codes.ResourceExhausted, "is full")
		close(g.open)
		receive(t, held)
		for range 2 {
			receive(t, answers).is(t, `{"outputs":[[2.0]]}`)
		}
		wantAll(t, s.get("/metrics").body, `request_count{model_name="m",status="RESOURCE_EXHAUSTED"} 4`)
	}
}

func TestPendingBytesAreBounded(t *testing.T) {
	o := settings(t)
	o.MaxRequestBytes, o.MaxPendingBytes = 1000, 1000 // room for one request
	s, g := start(t, o), newGate()
	held := s.holdOverGRPC(t.Context(), g)
	receive(t, g.entered)
	s.post("m:predict", `{"inputs": [[1]]}`).fails(t, 429, "--max_pending_size")
	wantCode(t, receive(t, s.holdOverGRPC(t.Context(), g)), codes.ResourceExhausted, "--max_pending_size")
	close(g.open)
	check(t, receive(t, held))
	for range 3 {
		s.post("m:predict", `{"inputs": [[1]]}`).is(t, `{"outputs":[[2.0]]}`)
	}
}

// A request may take far more memory than its body has.
func TestDecodedRequestsCountAsPending(t *testing.T) {
	o := settings(t)
	o.Runs, o.MaxPendingBytes = 2, 200_000
	s, g := start(t, o), newGate()
	examples := fmt.Sprintf(`{"signature_name": "regress", "context": {"x": 1.0, "pad": %q}, "examples": [%s{}]}`, strings.Repeat("a", 1000), strings.Repeat("{},", 300))
	numbers := `{"signature_name": "INT64", "inputs": [` + strings.Repeat("0,", 30_000) + `0]}`
	padded := `model_spec { name: "m" } inputs { key: "x" value { dtype: DT_FLOAT tensor_shape { dim { size: 100000 } dim { size: 1 } } float_val: 1 } }`
	held := s.holdOverGRPC(t.Context(), g)
	receive(t, g.entered)
	s.post("m:regress", examples).fails(t, 429, "--max_pending_size")
	s.post("m:predict", numbers).fails(t, 429, "--max_pending_size")
	_, err := s.predict("%s", padded)
	wantCode(t, err, codes.ResourceExhausted, "--max_pending_size")
	close(g.open)
	check(t, receive(t, held))
	eventually(t, "each is admitted alone", func() bool {
		_, err := s.predict("%s", padded)
		return err == nil && s.post("m:regress", examples).code == 200 && s.post("m:predict", numbers).code == 200
	})
}

func TestDepartingClientCancelsItsRun(t *testing.T) {
	for _, o := range []serving.Options{settings(t), batched(t, "")} {
		o.Runs = 1
		s, g := start(t, o), newGate()
		for _, overREST := range []bool{true, false} {
			ctx, leave := context.WithCancel(t.Context())
			if overREST {
				s.holdOverREST(ctx, g)
			} else {
				s.holdOverGRPC(ctx, g)
			}
			receive(t, g.entered)
			leave()
			receive(t, g.cancelled)
		}
		s.post("m:predict", `{"inputs": [[1]]}`).is(t, `{"outputs":[[2.0]]}`)
	}
}

func TestRESTTimeout(t *testing.T) {
	o := settings(t)
	o.RESTTimeout = 20 * time.Millisecond
	receive(t, start(t, o).holdOverREST(t.Context(), newGate())).fails(t, 504, "deadline")
}

func TestDrainLetsRequestsFinish(t *testing.T) {
	o := settings(t)
	o.Runs = 2
	s, g := start(t, o), newGate()
	overREST, overGRPC := s.holdOverREST(t.Context(), g), s.holdOverGRPC(t.Context(), g)
	watch := must(grpc_health_v1.NewHealthClient(s.conn).Watch(t.Context(), new(grpc_health_v1.HealthCheckRequest)))
	must(watch.Recv())
	receive(t, g.entered)
	receive(t, g.entered)
	s.stop()
	stopped := later(s.wait)
	if health := must(watch.Recv()).Status; health != grpc_health_v1.HealthCheckResponse_NOT_SERVING {
		t.Errorf("a draining server is %v", health)
	}
	eventually(t, "the port closes", func() bool {
		conn, err := net.Dial("tcp", s.RESTAddress)
		return err != nil || conn.Close() != nil
	})
	close(g.open)
	receive(t, overREST).is(t, `{"predictions":["`+g.name+`"]}`)
	check(t, receive(t, overGRPC))
	check(t, receive(t, stopped))
}

func TestDrainEndsInTime(t *testing.T) {
	o := settings(t)
	o.Runs, o.DrainTimeout = 2, 10*time.Millisecond
	s, g := start(t, o), newGate()
	s.holdOverREST(t.Context(), g)
	s.holdOverGRPC(t.Context(), g)
	receive(t, g.entered)
	receive(t, g.entered)
	s.stop()
	if err := receive(t, later(s.wait)); !errors.Is(err, status.DeadlineExceeded) || len(g.cancelled) != 2 {
		t.Errorf("got %v, and %d runs were cancelled", err, len(g.cancelled))
	}
}

// parseTogether sends a request for each list of instances at once.
func (s *server) parseTogether(signature string, instances ...string) (answers []answer) {
	var pending []<-chan answer
	for _, list := range instances {
		pending = append(pending, later(func() answer {
			return s.post("m:predict", fmt.Sprintf(`{"signature_name": %q, "inputs": %s}`, signature, list))
		}))
	}
	for _, a := range pending {
		answers = append(answers, receive(s.t, a))
	}
	return answers
}

func TestBatching(t *testing.T) {
	// With this timeout, only a full batch runs.
	s := start(t, batched(t, `max_batch_size { value: 4 } batch_timeout_micros { value: 600000000 } pad_variable_length_inputs: true`))
	got := s.parseTogether("parse", `["1"]`, `["2", "3"]`, `["4"]`, `[["5", "6"], ["7", "8"]]`, `[["9", "10"], ["11", "12"]]`, `"13"`)
	for i, want := range []string{
		`"number":[1.0],"size":[4]`, `"number":[2.0,3.0],"size":[4,4]`, `"number":[4.0],"size":[4]`,
		`"number":[[5.0,6.0],[7.0,8.0]],"size":[[8,8],[8,8]]`, `"number":[[9.0,10.0],[11.0,12.0]],"size":[[8,8],[8,8]]`, `"number":13.0,"size":1`,
	} {
		got[i].is(t, `{"outputs":{`+want+`}}`)
	}
	wantAll(t, s.get("/metrics").body, "batching_session:wrapped_run_count 2", `queuing_latency_count{thread_pool_name="model_server_batch_threads"} 5`)

	got = s.parseTogether("parse", `["1", "2"]`, `["3", "four"]`)
	got[0].is(t, `{"outputs":{"number":[1.0,2.0],"size":[2,2]}}`)
	got[1].fails(t, 400, "four")

	got = s.parseTogether("count", `["a"]`, `["b", "c", "d"]`)
	got[0].is(t, `{"outputs":1}`)
	got[1].is(t, `{"outputs":3}`)
}

func TestBatchesArePaddedAndSplit(t *testing.T) {
	s := start(t, batched(t, `max_batch_size { value: 8 } batch_timeout_micros { value: 100 } allowed_batch_sizes: [2, 4]
		enable_large_batch_splitting { value: true } max_execution_batch_size { value: 4 } thread_pool_name { value: "pool" }`))
	s.parseTogether("parse", `["1", "2", "3"]`)[0].is(t, `{"outputs":{"number":[1.0,2.0,3.0],"size":[4,4,4]}}`)
	s.parseTogether("parse", `["1", "2", "3", "4", "5"]`)[0].is(t, `{"outputs":{"number":[1.0,2.0,3.0,4.0,5.0],"size":[4,4,4,4,2]}}`)
	s.parseTogether("parse", `["1", "2", "3", "4", "5", "6", "7", "8", "9"]`)[0].fails(t, 400, "9 rows, but max_batch_size is 8")
}

func TestBatchOutlivesOneOfItsClients(t *testing.T) {
	s, g := start(t, batched(t, `max_batch_size { value: 2 } batch_timeout_micros { value: 600000000 }`)), newGate()
	ctx, leave := context.WithCancel(t.Context())
	s.holdOverGRPC(ctx, g)
	staying := s.holdOverREST(t.Context(), g)
	receive(t, g.entered)
	leave()
	eventually(t, "the server sees it go", func() bool { return strings.Contains(s.get("/metrics").body, `status="CANCELLED"`) })
	close(g.open)
	if receive(t, staying).is(t, `{"predictions":["`+g.name+`"]}`); len(g.cancelled)+len(g.entered) > 0 {
		t.Error("the batch was cancelled, or ran again")
	}
}

func TestMetrics(t *testing.T) {
	o := settings(t)
	o.MonitoringFile = tempFile(t, `prometheus_config { enable: true }`)
	s := start(t, o)
	s.weight("m")
	s.post("m:regress", `{"signature_name": "regress", "examples": [{"x": 1.0}, {"x": 2.0}]}`)
	s.post("m:predict", `{}`)
	must(s.predict(`model_spec { name: "m" } %s`, three))
	wantAll(t, s.get("/monitoring/prometheus/metrics").body,
		`:tensorflow:serving:request_count{model_name="m",status="OK"} 3`,
		`:tensorflow:serving:request_count{model_name="m",status="INVALID_ARGUMENT"} 1`,
		`:tensorflow:serving:request_latency_count{API="predict",entrypoint="REST",model_name="m"} 1`,
		`:tensorflow:serving:request_latency_count{API="Predict",entrypoint="GRPC",model_name="m"} 1`,
		`:tensorflow:serving:runtime_latency_count{API="Predict",model_name="m",runtime="TF1"} 2`,
		`:tensorflow:serving:request_example_count_total{model="m"} 2`,
		`:tensorflow:cc:saved_model:load_attempt_count{`)
	o.MonitoringFile = tempFile(t, `prometheus_config { enable: false path: "/metrics" }`)
	start(t, o).get("/metrics").fails(t, 404)
}
