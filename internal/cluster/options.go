package cluster

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"time"

	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// DefaultTimeout is what a zero Options.Timeout stands for.
const DefaultTimeout = 5 * time.Minute

// Options is what the operator decides and a ServerDef cannot say.
// A field that is zero is taken from the environment, which is the only way for a C program to set it.
type Options struct {
	// DialOptions.TLS secures the task's own server too.
	rpc.DialOptions
	// Timeout bounds the wait for a live peer that does not do its part, as in a collective.
	Timeout time.Duration
	// Folders are the only ones whose files the ops sent to this task may use.
	Folders []string
	// Listen replaces the task's address in the cluster as the host:port to listen on.
	Listen string
}

// Complete returns o with its zero fields filled in from the environment, or else with defaults.
func (o Options) Complete() (Options, error) {
	for _, setting := range []struct {
		variable string
		field    *time.Duration
		standard time.Duration
	}{
		{"RUNNEL_CLUSTER_TIMEOUT", &o.Timeout, DefaultTimeout},
		{"RUNNEL_CLUSTER_PEER_TIMEOUT", &o.PeerTimeout, rpc.DefaultPeerTimeout},
		{"RUNNEL_CLUSTER_STARTUP_TIMEOUT", &o.StartupTimeout, rpc.DefaultStartupTimeout},
	} {
		if text := os.Getenv(setting.variable); text != "" && *setting.field == 0 {
			var err error
			if *setting.field, err = time.ParseDuration(text); err != nil {
				return o, status.Invalidf("%s must be a duration such as 30s: %w", setting.variable, err)
			}
		}
		if *setting.field = cmp.Or(*setting.field, setting.standard); *setting.field < time.Millisecond {
			return o, status.Invalidf("a time-out must be at least 1ms, not %v", *setting.field)
		}
	}
	o.Listen = cmp.Or(o.Listen, os.Getenv("RUNNEL_CLUSTER_LISTEN"))
	if o.Folders == nil {
		o.Folders = strings.FieldsFunc(os.Getenv("RUNNEL_CLUSTER_FOLDERS"), func(r rune) bool { return r == ',' })
	}
	cert, key, ca := os.Getenv("RUNNEL_CLUSTER_TLS_CERT"), os.Getenv("RUNNEL_CLUSTER_TLS_KEY"), os.Getenv("RUNNEL_CLUSTER_TLS_CA")
	var err error
	if o.TLS == nil && cert+key+ca != "" {
		o.TLS, err = MutualTLS(cert, key, ca)
	}
	return o, err
}

// MutualTLS reads PEM files, and returns a configuration for both ends of a connection in which each
// shows its certificate and accepts only those that the authority has signed.
func MutualTLS(certFile, keyFile, caFile string) (*tls.Config, error) {
	if certFile == "" || keyFile == "" || caFile == "" {
		return nil, status.Invalidf("mutual TLS needs all of a certificate, its key and an authority's certificate")
	}
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, status.Invalidf("reading the certificate %s and its key %s: %w", certFile, keyFile, err)
	}
	text, err := os.ReadFile(caFile)
	if err != nil {
		return nil, status.Invalidf("reading the authority's certificate: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, status.Invalidf("%s holds no PEM certificate", caFile)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13,
		RootCAs: authorities, ClientCAs: authorities, ClientAuth: tls.RequireAndVerifyClientCert,
	}, nil
}

// Dial connects a client that is no task, such as a session, with the environment's options.
func Dial(name, address string) (*rpc.Conn, error) {
	options, err := Options{}.Complete()
	if err != nil {
		return nil, err
	}
	return rpc.Dial(name, address, options.DialOptions)
}
