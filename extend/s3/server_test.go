package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/runnel-ml/runnel/extend"
)

// Every client here is given its endpoint and credentials, so the SDK looks for neither.
const (
	accessKey = "tester"
	secretKey = "not-a-secret"
	bucket    = "models"
)

func settings(endpoint, secret string) aws.Config {
	return aws.Config{
		BaseEndpoint: &endpoint, Region: "us-east-1", HTTPClient: &http.Client{Transport: &http.Transport{}},
		Credentials: credentials.NewStaticCredentialsProvider(accessKey, secret, ""),
		Retryer:     func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	}
}

var stopServer = func() {}

func TestMain(m *testing.M) {
	defer func() { stopServer() }()
	m.Run()
}

// server returns the address of a SeaweedFS, which the first caller starts.
func server(t *testing.T) string {
	if os.Getenv("RUNNEL_WEED") == "" {
		t.Skip("set RUNNEL_WEED to SeaweedFS's program, weed")
	}
	return must(startServer())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var startServer = sync.OnceValues(func() (endpoint string, err error) {
	dir := must(os.MkdirTemp("", "weed"))
	identities := fmt.Sprintf(`{"identities": [{"name": "tester", "actions": ["Admin", "Read", "Write", "List"],
		"credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, accessKey, secretKey)
	if err := os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600); err != nil {
		return "", err
	}
	command := exec.Command(os.Getenv("RUNNEL_WEED"), "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-dir=.", "-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=20", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.config=s3.json", "-s3.port.iceberg=0")
	var reserved []net.Listener
	for _, flag := range []string{"master.port", "volume.port", "filer.port", "s3.port"} {
		for _, ending := range []string{".grpc", ""} {
			listener := must(net.Listen("tcp", "127.0.0.1:0"))
			reserved, endpoint = append(reserved, listener), "http://"+listener.Addr().String()
			command.Args = append(command.Args, fmt.Sprintf("-%s%s=%d", flag, ending, listener.Addr().(*net.TCPAddr).Port))
		}
	}
	for _, listener := range reserved {
		listener.Close()
	}
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	command.Dir, command.Env, command.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}, log
	if err := command.Start(); err != nil {
		return "", err
	}
	stopServer = func() {
		_, _ = command.Process.Kill(), command.Wait()
		_ = os.RemoveAll(dir)
	}
	if err := makeBucket(endpoint); err != nil {
		return "", fmt.Errorf("%w; the server said:\n%s", err, must(os.ReadFile(log.Name())))
	}
	return endpoint, nil
})

// makeBucket keeps trying until the server can store an object.
func makeBucket(endpoint string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client := sdk.NewFromConfig(settings(endpoint, secretKey), func(o *sdk.Options) { o.UsePathStyle, o.Retryer = true, aws.NopRetryer{} })
	for {
		_, made := client.CreateBucket(ctx, &sdk.CreateBucketInput{Bucket: aws.String(bucket)})
		_, err := client.PutObject(ctx, &sdk.PutObjectInput{Bucket: aws.String(bucket), Key: aws.String("ready"), Body: strings.NewReader("x")})
		if err == nil {
			return nil
		} else if ctx.Err() != nil {
			return errors.Join(made, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// register gives a server a scheme of its own, with the smallest pages and parts, and returns a fresh folder there.
func register(t *testing.T, endpoint, secret string) string {
	files, scheme := New(settings(endpoint, secret)).(*store), "s3-"+rand.Text()
	files.pageSize, files.partSize = 2, 5<<20
	if err := extend.RegisterFileSystem(scheme, files); err != nil {
		t.Fatal(err)
	}
	return scheme + "://" + bucket + "/" + rand.Text()
}

// proxy returns a folder on the server that is reached through meddle, which is called for one request at a time.
// It returns the handler for the request, which may be forward.
func proxy(t *testing.T, meddle func(r *http.Request, forward http.Handler) http.Handler) string {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(server(t))))
	forward.Transport = &http.Transport{}
	var mu sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		handler := meddle(r, forward)
		mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	return register(t, front.URL, secretKey)
}
