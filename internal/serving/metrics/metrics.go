// Package metrics counts a server's work for Prometheus, under TensorFlow Serving's names.
package metrics

import (
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/runnel-ml/runnel/internal/status"
)

const (
	servingPrefix    = ":tensorflow:serving:"
	savedModelPrefix = ":tensorflow:cc:saved_model:"
	// runtimeLabel is what TensorFlow Serving calls its session runtime, and so what dashboards select.
	runtimeLabel = "TF1"
)

// Set is the metrics of one server. Model names must be UTF-8, and from the server's own configuration.
type Set struct {
	registry *prometheus.Registry

	requests, exampleTotal, loads, loadTime, batchRuns *prometheus.CounterVec
	requestLatency, runtimeLatency, warmupLatency      *prometheus.HistogramVec
	examples, queueLatency, batchSize                  *prometheus.HistogramVec

	successes series[success]
	runs      series[prometheus.Observer]
}

type labels struct{ model, api, entrypoint string }

// success is what counts a request that succeeded.
type success struct {
	count   prometheus.Counter
	latency prometheus.Observer
}

// series remembers the metrics that every request touches, which a vector is slow to find.
type series[T any] struct{ known sync.Map }

func (s *series[T]) get(key labels, find func() T) T {
	found, ok := s.known.Load(key)
	if !ok {
		found, _ = s.known.LoadOrStore(key, find())
	}
	return found.(T)
}

// New returns a set with nothing counted.
func New() *Set {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vector := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		registry.MustRegister(vector)
		return vector
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		vector := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
		registry.MustRegister(vector)
		return vector
	}
	latencies, sizes := prometheus.ExponentialBuckets(10, 1.8, 33), prometheus.ExponentialBuckets(1, 2, 15)
	return &Set{
		registry:       registry,
		requests:       counter(servingPrefix+"request_count", "Requests answered.", "model_name", "status"),
		requestLatency: histogram(servingPrefix+"request_latency", "Microseconds to answer a request that succeeded.", latencies, "model_name", "API", "entrypoint"),
		runtimeLatency: histogram(servingPrefix+"runtime_latency", "Microseconds that a request queued and ran.", latencies, "model_name", "API", "runtime"),
		examples:       histogram(servingPrefix+"request_example_counts", "Examples in a request.", sizes, "model"),
		exampleTotal:   counter(servingPrefix+"request_example_count_total", "Examples in all requests.", "model"),
		warmupLatency:  histogram(servingPrefix+"model_warmup_latency", "Microseconds to replay a version's warm-up records.", latencies, "model_path", "status"),
		loads:          counter(savedModelPrefix+"load_attempt_count", "Tries at loading a version.", "model_path", "status"),
		loadTime:       counter(savedModelPrefix+"load_latency", "Microseconds spent in loading a version.", "model_path"),
		queueLatency: histogram(servingPrefix+"batching_session:queuing_latency", "Microseconds that a request waited for its batch to start.",
			prometheus.ExponentialBuckets(100, 1.2, 52), "thread_pool_name"),
		batchRuns: counter(servingPrefix+"batching_session:wrapped_run_count", "Batches run."),
		batchSize: histogram("runnel_batch_size", "Rows in a batch, before padding.", sizes, "model_name"),
	}
}

// Handler returns the page that Prometheus scrapes.
func (s *Set) Handler() http.Handler { return promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{}) }

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// Request counts an answer. The entry point is "REST" or "GRPC".
func (s *Set) Request(model, api, entrypoint string, took time.Duration, err error) {
	if err != nil {
		s.requests.WithLabelValues(model, status.CodeOf(err).String()).Inc()
		return
	}
	counts := s.successes.get(labels{model, api, entrypoint}, func() success {
		return success{s.requests.WithLabelValues(model, status.OK.String()), s.requestLatency.WithLabelValues(model, api, entrypoint)}
	})
	counts.count.Inc()
	counts.latency.Observe(microseconds(took))
}

// Run counts the model's part of a request.
func (s *Set) Run(model, api string, took time.Duration) {
	find := func() prometheus.Observer { return s.runtimeLatency.WithLabelValues(model, api, runtimeLabel) }
	s.runs.get(labels{model: model, api: api}, find).Observe(microseconds(took))
}

// Examples counts the tf.Examples of a request.
func (s *Set) Examples(model string, count int) {
	s.examples.WithLabelValues(model).Observe(float64(count))
	s.exampleTotal.WithLabelValues(model).Add(float64(count))
}

// Queued counts a request's wait for its batch.
func (s *Set) Queued(pool string, waited time.Duration) {
	s.queueLatency.WithLabelValues(pool).Observe(microseconds(waited))
}

// Batch counts the run of a batch.
func (s *Set) Batch(model string, rows int) {
	s.batchRuns.WithLabelValues().Inc()
	s.batchSize.WithLabelValues(model).Observe(float64(rows))
}

// Load counts a try at loading the version at a path.
func (s *Set) Load(path string, took time.Duration, err error) {
	if err != nil {
		s.loads.WithLabelValues(pathLabel(path), "fail").Inc()
		return
	}
	s.loads.WithLabelValues(pathLabel(path), "success").Inc()
	s.loadTime.WithLabelValues(pathLabel(path)).Add(microseconds(took))
}

// Warmup counts the replay of a version's warm-up records.
func (s *Set) Warmup(path string, took time.Duration, err error) {
	s.warmupLatency.WithLabelValues(pathLabel(path), status.CodeOf(err).String()).Observe(microseconds(took))
}

// ForgetModel drops the series of a model, for which nothing may be counted meanwhile.
func (s *Set) ForgetModel(name string) {
	for _, vector := range []*prometheus.MetricVec{s.requests.MetricVec, s.requestLatency.MetricVec, s.runtimeLatency.MetricVec, s.batchSize.MetricVec} {
		vector.DeletePartialMatch(prometheus.Labels{"model_name": name})
	}
	s.examples.DeleteLabelValues(name)
	s.exampleTotal.DeleteLabelValues(name)
	s.successes.known.Clear()
	s.runs.known.Clear()
}

// ForgetVersion drops the series of a version, so that they do not pile up over many swaps.
func (s *Set) ForgetVersion(path string) {
	match := prometheus.Labels{"model_path": pathLabel(path)}
	s.loads.DeletePartialMatch(match)
	s.loadTime.DeletePartialMatch(match)
	s.warmupLatency.DeletePartialMatch(match)
}

func pathLabel(path string) string { return strings.ToValidUTF8(path, "\uFFFD") }
