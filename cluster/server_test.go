package cluster_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/cluster"
	tasks "github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
)

func alone(address string) cluster.Config {
	return cluster.Config{Jobs: map[string][]string{"ps": {address}}, Job: "ps"}
}

func startServer(t *testing.T, config cluster.Config) *cluster.Server {
	t.Helper()
	server, err := cluster.NewServer(config)
	expectNoError(t, err)
	expectNoError(t, server.Start())
	t.Cleanup(func() { expectNoError(t, server.Stop()) })
	return server
}

func askStatus(server *cluster.Server, config *tls.Config) error {
	conn, err := rpc.Dial("the server", strings.TrimPrefix(server.Target(), "grpc://"), rpc.DialOptions{TLS: config})
	if err == nil {
		defer conn.Close()
		_, err = tasks.GetStatus.Call(context.Background(), conn, new(clusterpb.GetStatusRequest))
	}
	return err
}

func TestServerStopsCleanly(t *testing.T) {
	clustertest.NoLeaks(t)
	server := startServer(t, alone("127.0.0.1:0"))
	expectNoError(t, askStatus(server, nil))
	address := strings.TrimPrefix(server.Target(), "grpc://")
	_, err := cluster.NewServer(alone(address))
	expectError(t, err, runnel.Unavailable, "cannot listen")

	joined := make(chan error)
	go func() { joined <- server.Join() }()
	expectNoError(t, server.Stop())
	expectNoError(t, <-joined)
	expectError(t, server.Start(), runnel.FailedPrecondition, "has stopped")
	expectNoError(t, askStatus(startServer(t, alone(address)), nil))
}

func TestBadConfigurations(t *testing.T) {
	with := func(change func(*cluster.Config)) cluster.Config {
		config := alone("127.0.0.1:0")
		change(&config)
		return config
	}
	for words, config := range map[string]cluster.Config{
		"must be host:port":     alone(":0"), // which would mean every interface
		"is not in the cluster": with(func(c *cluster.Config) { c.Index = 1 }),
		"a job's name":          with(func(c *cluster.Config) { c.Jobs["a/b"] = c.Jobs["ps"] }),
		"not both":              with(func(c *cluster.Config) { c.ServerDef = []byte{} }),
		"at least 1ms":          with(func(c *cluster.Config) { c.Timeout = -time.Second }),
		"cannot parse":          {ServerDef: []byte{0xff}},
	} {
		_, err := cluster.NewServer(config)
		expectError(t, err, runnel.InvalidArgument, words)
	}
	_, err := cluster.NewServer(with(func(c *cluster.Config) { c.Folders = []string{filepath.Join(t.TempDir(), "absent")} }))
	expectError(t, err, runnel.NotFound, "absent")
	for variable, words := range map[string]string{"RUNNEL_CLUSTER_TIMEOUT": "must be a duration", "RUNNEL_CLUSTER_TLS_CERT": "needs all of"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, "soon")
			_, err = cluster.NewServer(alone("127.0.0.1:0"))
			expectError(t, err, runnel.InvalidArgument, words)
		})
	}
}

func TestConfigFromEnv(t *testing.T) {
	t.Setenv("TF_CONFIG", `{"cluster": {"ps": ["a:1"], "worker": {"2": "b:2"}}, "task": {"type": "worker", "index": "2"}, "environment": "cloud"}`)
	got, err := cluster.ConfigFromEnv()
	want := cluster.Config{Jobs: map[string][]string{"ps": {"a:1"}, "worker": {"", "", "b:2"}}, Job: "worker", Index: 2}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	for text, words := range map[string]string{
		`{`:                                  "not a JSON object",
		`{"cluster": {"ps": "a:1"}}`:         "not a list of addresses",
		`{"cluster": {"ps": {"-1": "a:1"}}}`: "out of range",
		`{"task": {"index": 0.5}}`:           "small integer",
		`{"rpc_layer": "grpc+verbs"}`:        "rpc_layer",
	} {
		t.Setenv("TF_CONFIG", text)
		_, err := cluster.ConfigFromEnv()
		expectError(t, err, runnel.InvalidArgument, words)
	}
}

// newMutualTLS returns the configuration of a certificate for 127.0.0.1 that is its own authority.
func newMutualTLS(t *testing.T) *tls.Config {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	expectNoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}},
		IsCA: true, BasicConstraintsValid: true,
	}
	write := func(kind string, content []byte, err error) string {
		expectNoError(t, err)
		name := filepath.Join(t.TempDir(), "file.pem")
		expectNoError(t, os.WriteFile(name, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return name
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	certFile := write("CERTIFICATE", certificate, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	config, err := cluster.MutualTLS(certFile, write("PRIVATE KEY", secret, err), certFile)
	expectNoError(t, err)
	return config
}

func TestMutualTLS(t *testing.T) {
	clustertest.NoLeaks(t)
	ours, theirs := newMutualTLS(t), newMutualTLS(t)
	config := alone("127.0.0.1:0")
	config.TLS = ours
	server := startServer(t, config)
	expectNoError(t, askStatus(server, ours))
	for client, config := range map[string]*tls.Config{
		"no TLS":                          nil,
		"no certificate":                  {RootCAs: ours.RootCAs},
		"another authority's certificate": {RootCAs: ours.RootCAs, Certificates: theirs.Certificates},
		"trust in another authority":      {RootCAs: theirs.RootCAs, Certificates: ours.Certificates},
	} {
		if askStatus(server, config) == nil {
			t.Errorf("a client with %s was answered", client)
		}
	}
	replicas := joinAll(t, 2, cluster.Config{TLS: ours})
	together(t, 2, func(i int) error { return replicas[i].trySum(100_000) })
}
