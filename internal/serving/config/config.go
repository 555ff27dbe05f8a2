// Package config reads TensorFlow Serving's configuration files, which are protos in text form.
package config

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/queue"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// DefaultMetricsPath is where Prometheus finds the metrics unless the monitoring file says otherwise.
const DefaultMetricsPath = "/monitoring/prometheus/metrics"

// ReadFile returns the text of a configuration file on any file system.
func ReadFile(name string) ([]byte, error) {
	const maxBytes = 16 << 20
	text, err := vfs.ReadFile(vfs.System{}, name, maxBytes)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

// parse skips the fields that Runnel has no use for. It warns of the first, which may be a misspelling.
func parse(name string, text []byte, message proto.Message, log *slog.Logger) error {
	const maxNesting = 100
	if err := (&limits.Set{limits.Nesting: maxNesting}).CheckText(text); err != nil {
		return status.Invalidf("%s: %w", name, err)
	}
	unknown := prototext.UnmarshalOptions{RecursionLimit: maxNesting}.Unmarshal(text, message)
	if unknown == nil {
		return nil
	}
	if err := (prototext.UnmarshalOptions{RecursionLimit: maxNesting, DiscardUnknown: true}).Unmarshal(text, message); err != nil {
		return status.Invalidf("%s: %w", name, err)
	}
	log.Warn("ignoring fields that Runnel does not use", "file", name, "first", unknown.Error())
	return nil
}

func read(name string, message proto.Message, log *slog.Logger) error {
	text, err := ReadFile(name)
	if err != nil {
		return err
	}
	return parse(name, text, message, log)
}

// ParseModels parses the text of a model configuration file.
func ParseModels(name string, text []byte, log *slog.Logger) (*servingpb.ModelServerConfig, error) {
	models := new(servingpb.ModelServerConfig)
	return models, parse(name, text, models, log)
}

// OneModel returns the configuration that serves the latest version of one model.
func OneModel(name, basePath string) *servingpb.ModelServerConfig {
	return &servingpb.ModelServerConfig{ModelConfigList: &servingpb.ModelServerConfig_List{
		Config: []*servingpb.ModelConfig{{Name: name, BasePath: basePath}},
	}}
}

// ReadMetricsPath reads a monitoring file. It returns the path of the metrics, which is empty if they are off.
func ReadMetricsPath(name string, log *slog.Logger) (string, error) {
	monitoring := new(servingpb.MonitoringConfig)
	if err := read(name, monitoring, log); err != nil || !monitoring.PrometheusConfig.GetEnable() {
		return "", err
	}
	return "/" + strings.TrimPrefix(cmp.Or(monitoring.PrometheusConfig.Path, DefaultMetricsPath), "/"), nil
}

// ReadBatching reads a batching parameters file. The empty name gives the defaults.
func ReadBatching(name string, log *slog.Logger) (*queue.Batching, error) {
	parameters := new(servingpb.BatchingParameters)
	if name != "" {
		if err := read(name, parameters, log); err != nil {
			return nil, err
		}
	}
	var err error
	number := func(field string, value *wrapperspb.Int64Value, least, otherwise int) int {
		if value == nil {
			return otherwise
		}
		if value.Value < int64(least) {
			err = status.Invalidf("%s: %s must be at least %d, but is %d", name, field, least, value.Value)
		}
		return int(min(value.Value, math.MaxInt32))
	}
	b := &queue.Batching{
		MaxRequestRows: number("max_batch_size", parameters.MaxBatchSize, 1, 1000),
		Timeout:        time.Duration(number("batch_timeout_micros", parameters.BatchTimeoutMicros, 0, 0)) * time.Microsecond,
		Threads:        number("num_batch_threads", parameters.NumBatchThreads, 1, 0),
		Pool:           cmp.Or(parameters.ThreadPoolName.GetValue(), "model_server_batch_threads"),
	}
	if b.MaxRows = b.MaxRequestRows; parameters.EnableLargeBatchSplitting.GetValue() {
		b.MaxRows = min(b.MaxRows, number("max_execution_batch_size", parameters.MaxExecutionBatchSize, 1, b.MaxRows))
	}
	batches := number("max_enqueued_batches", parameters.MaxEnqueuedBatches, 1, 10)
	b.MaxWaitingRows = int(min(int64(batches)*int64(b.MaxRows), math.MaxInt32))
	sizes := parameters.AllowedBatchSizes
	for i, size := range sizes {
		if size < 1 || i > 0 && size <= sizes[i-1] || sizes[len(sizes)-1] != int64(b.MaxRows) {
			return nil, status.Invalidf("%s: allowed_batch_sizes must rise to the size of a full batch, %d, but are %v", name, b.MaxRows, sizes)
		}
		b.Sizes = append(b.Sizes, int(size))
	}
	return b, err
}

// ReadTLS reads an SSL configuration file. Unlike the others it may have no unknown field,
// since a misspelt one could leave clients unchecked.
func ReadTLS(name string) (*tls.Config, error) {
	text, err := ReadFile(name)
	if err != nil {
		return nil, err
	}
	ssl := new(servingpb.SSLConfig)
	if prototext.Unmarshal(text, ssl) != nil { // its error would quote the text, which holds a key
		return nil, status.Invalidf("%s must be a text proto with only server_key, server_cert, custom_ca and client_verify; write a line break in a string as \\n", name)
	}
	certificate, err := tls.X509KeyPair([]byte(ssl.ServerCert), []byte(ssl.ServerKey))
	if err != nil {
		return nil, status.Invalidf("%s: server_cert and server_key must hold PEM text: %w", name, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if ssl.ClientVerify {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM([]byte(ssl.CustomCa)) {
			return nil, status.Invalidf("%s: client_verify needs a PEM certificate in custom_ca", name)
		}
	}
	return config, nil
}
