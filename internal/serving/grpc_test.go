package serving_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/tftest"
)

const (
	predict = "PredictionService/Predict"
	three   = `inputs { key: "x" value { dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 1 } } float_val: 3 } }`
)

func (s *server) predict(format string, args ...any) (*servingpb.PredictResponse, error) {
	response := new(servingpb.PredictResponse)
	return response, s.call(predict, message[servingpb.PredictRequest](format, args...), response)
}

func TestPredict(t *testing.T) {
	o := settings(t)
	for raw, values := range map[bool]string{false: "float_val: 6", true: `tensor_content: "\0\0\xc0\x40"`} {
		o.RawTensors = raw
		wantMessage(t, must(start(t, o).predict(`model_spec { name: "m" } %s`, three)), message[servingpb.PredictResponse](`
			model_spec { name: "m" version { value: 2 } signature_name: "serving_default" }
			outputs { key: "y" value { dtype: DT_FLOAT tensor_shape { dim { size: 1 } dim { size: 1 } } %s } }`, values))
	}
}

func TestLargeTensorsAndFilters(t *testing.T) {
	s := start(t, settings(t))
	for round, options := range [][]grpc.CallOption{nil, {grpc.UseCompressor("gzip")}, nil} {
		ids, extras := make([]int64, 50_000-round), make([]int32, 9000+round)
		for i := range ids {
			ids[i], extras[i%len(extras)] = int64(i+round)<<33, int32(i)
		}
		response := new(servingpb.PredictResponse)
		check(t, s.call(predict, &servingpb.PredictRequest{
			ModelSpec: &servingpb.ModelSpec{Name: "m", SignatureName: "several"}, OutputFilter: []string{"id", "extra"},
			Inputs: map[string]*pb.TensorProto{
				"id": must(tensor.Vector(ids...).Proto()), "extra": must(tensor.Vector(extras...).Proto()), "text": must(tensor.Scalar("a").Proto()),
			},
		}, response, options...))
		if len(response.Outputs) != 2 || !slices.Equal(response.Outputs["id"].GetInt64Val(), ids) || !slices.Equal(response.Outputs["extra"].GetIntVal(), extras) {
			t.Errorf("round %d: the outputs are not the two inputs", round)
		}
	}
}

func TestBadCallsNameTheirCause(t *testing.T) {
	o := settings(t)
	o.MaxRequestBytes = 100_000
	s := start(t, o)
	const m, float = `model_spec { name: "m" } `, `model_spec { name: "m" } inputs { key: "x" value { dtype: DT_FLOAT `
	for _, c := range []struct {
		request string
		code    codes.Code
		cause   string
	}{
		{three, codes.InvalidArgument, "names no model"},
		{`model_spec { name: "other" }`, codes.NotFound, "other"},
		{`model_spec { name: "m" version { value: 1 } }`, codes.NotFound, "version 1"},
		{`model_spec { name: "m" signature_name: "nope" }`, codes.FailedPrecondition, "nope"},
		{m, codes.InvalidArgument, `lacks inputs ["x"]`},
		{m + three + `inputs { key: "w:0" }`, codes.InvalidArgument, `no input "w:0"`},
		{m + three + `output_filter: "w:0"`, codes.InvalidArgument, `no output "w:0"`},
		{m + three + `output_filter: ["y", "y"]`, codes.InvalidArgument, "twice"},
		{m + `inputs { key: "x" value { dtype: DT_DOUBLE } }`, codes.InvalidArgument, "must be float32, but is float64"},
		{float + `tensor_content: "abc" } }`, codes.InvalidArgument, "3 bytes"},
		{float + `tensor_shape { dim { size: -1 } } } }`, codes.InvalidArgument, "negative"},
		{float + `tensor_shape { unknown_rank: true } } }`, codes.InvalidArgument, "fully known"},
		{float + `tensor_shape { dim { size: 4294967296 } dim { size: 4294967296 } } } }`, codes.InvalidArgument, "overflows"},
		{float + `tensor_shape { dim { size: 1000000000 } } float_val: 1 } }`, codes.ResourceExhausted, "too large: its tensors"},
		{`model_spec { name: "m" signature_name: "STRING" } inputs { key: "in" value { dtype: DT_STRING tensor_shape { dim { size: 1000 } } string_val: "` +
			strings.Repeat("a", 1000) + `" } }`, codes.ResourceExhausted, "too large: its tensors"},
		{float + `tensor_shape {` + strings.Repeat("dim {}", 40_000) + `} } }`, codes.ResourceExhausted, "too large: its decoded form"},
		{float + `tensor_content: "` + strings.Repeat("a", 100_000) + `" } }`, codes.ResourceExhausted, "larger than max"},
	} {
		_, err := s.predict("%s", c.request)
		wantCode(t, err, c.code, c.cause)
		must(s.predict(m + three))
	}
	bomb := wrapperspb.Bytes(make([]byte, 10<<20))
	wantCode(t, s.call(predict, bomb, new(servingpb.PredictResponse), grpc.UseCompressor("gzip")), codes.ResourceExhausted, "after decompression")
	for _, size := range []int{10, 20_000} {
		garbage := wrapperspb.Bytes([]byte(strings.Repeat("\xff", size)))
		wantCode(t, s.call(predict, garbage, new(servingpb.PredictResponse)), codes.InvalidArgument, "not a PredictRequest")
	}
	wantCode(t, s.call("PredictionService/Classify", message[servingpb.ExamplesRequest](m), new(servingpb.ClassificationResponse)), codes.InvalidArgument, "no examples")
	wantCode(t, s.call("PredictionService/GetModelMetadata", message[servingpb.GetModelMetadataRequest](m), new(servingpb.GetModelMetadataResponse)), codes.InvalidArgument, "metadata_field")
	wantCode(t, s.call("ModelService/HandleReloadConfigRequest", new(servingpb.ReloadConfigRequest), new(servingpb.ReloadConfigResponse)), codes.PermissionDenied, "--allow_config_reload")
}

func example(x float32) []byte {
	return must(proto.Marshal(message[pb.Example](`features { feature { key: "x" value { float_list { value: %g } } } }`, x)))
}

func TestMultiInference(t *testing.T) {
	s := start(t, settings(t))
	task := func(model, signature, method string) string {
		return fmt.Sprintf(`tasks { model_spec { name: %q signature_name: %q } method_name: "tensorflow/serving/%s" }`, model, signature, method)
	}
	response := new(servingpb.MultiInferenceResponse)
	call := func(tasks ...string) error {
		request := message[servingpb.MultiInferenceRequest](`%s input { example_list { examples: %+q } }`, strings.Join(tasks, " "), example(8))
		return s.call("PredictionService/MultiInference", request, response)
	}
	classify := task("m", "classify", "classify")
	check(t, call(classify, task("m", "regress", "regress")))
	wantMessage(t, response, message[servingpb.MultiInferenceResponse](`
		results { model_spec { name: "m" version { value: 2 } signature_name: "classify" } classification_result { classifications { classes { label: "8" score: 16 } } } }
		results { model_spec { name: "m" version { value: 2 } signature_name: "regress" } regression_result { regressions { value: 16 } } }`))
	wantCode(t, call(), codes.InvalidArgument, "names no model")
	wantCode(t, call(classify, classify), codes.InvalidArgument, "two tasks")
	wantCode(t, call(classify, task("other", "regress", "regress")), codes.InvalidArgument, "same model")
	wantCode(t, call(task("m", "regress", "predict")), codes.Unimplemented, "method")
}

func TestPythonClient(t *testing.T) {
	o := settings(t)
	o.AllowReload = true
	s := start(t, o)
	args := []string{s.GRPCAddress, o.BasePath}
	if corpus := os.Getenv("RUNNEL_CORPUS"); corpus != "" {
		args = append(args, filepath.Join(corpus, "models"))
	}
	wantAll(t, string(tftest.Run(t, "testdata/client.py", args...)), "every call was answered as expected")
}

// TestPublishedModels serves each model of the corpus, and compares its answers with TensorFlow's.
func TestPublishedModels(t *testing.T) {
	cases, served := must(filepath.Glob(filepath.Join(optest.CorpusDir(t, "models"), "*", "case.json"))), 0
	for _, name := range cases {
		var c struct {
			Kind, Model, Signature string
			Tags                   []string
			Inputs, Outputs        map[string]string
			Rtol, Atol             float64
		}
		if check(t, json.Unmarshal(must(os.ReadFile(name)), &c)); c.Kind != "saved_model" || c.Signature == "" || testing.Short() && served > 3 {
			continue
		}
		served++
		dir := filepath.Dir(name)
		read := func(file string) *pb.TensorProto {
			content, encoded := must(os.ReadFile(filepath.Join(dir, file))), new(pb.TensorProto)
			if filepath.Ext(file) == ".npy" {
				return must(must(npy.Decode(content)).Proto())
			}
			check(t, proto.Unmarshal(content, encoded))
			return encoded
		}
		t.Run(filepath.Base(dir), func(t *testing.T) {
			o := settings(t)
			o.BasePath, o.Model.Tags = filepath.Join(dir, c.Model), c.Tags
			request, response := message[servingpb.PredictRequest](`model_spec { name: "m" signature_name: %q }`, c.Signature), new(servingpb.PredictResponse)
			request.Inputs, request.OutputFilter = map[string]*pb.TensorProto{}, slices.Collect(maps.Keys(c.Outputs))
			for key, file := range c.Inputs {
				request.Inputs[key] = read(file)
			}
			check(t, start(t, o).call(predict, request, response, grpc.MaxCallRecvMsgSize(1<<28)))
			for key, file := range c.Outputs {
				check(t, optest.Compare(must(tensor.FromProto(response.Outputs[key])), must(tensor.FromProto(read(file))), c.Rtol, c.Atol))
			}
		})
	}
	if served == 0 {
		t.Fatal("the corpus has no SavedModels")
	}
}

func healthOf(t *testing.T, target string, security credentials.TransportCredentials, service string) error {
	conn := must(grpc.NewClient(target, grpc.WithTransportCredentials(security)))
	defer conn.Close()
	response, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
	if err == nil && response.Status != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("service %q is %v", service, response.Status)
	}
	return err
}

func TestHealthAndUnixSocket(t *testing.T) {
	o := settings(t)
	o.GRPCSocket = filepath.Join(t.TempDir(), "s")
	stale := must(net.ListenUnix("unix", &net.UnixAddr{Name: o.GRPCSocket}))
	stale.SetUnlinkOnClose(false)
	check(t, stale.Close())
	s := start(t, o)
	for _, service := range []string{"", "PredictionService", "tensorflow.serving.ModelService"} {
		check(t, healthOf(t, "unix:"+o.GRPCSocket, insecure.NewCredentials(), service))
	}
	wantCode(t, healthOf(t, s.GRPCAddress, insecure.NewCredentials(), "other"), codes.NotFound)
}

func selfSigned() (certificate, key []byte) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
}

func TestTLS(t *testing.T) {
	certificate, key := selfSigned()
	known, knownKey := selfSigned()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	client := func(own ...tls.Certificate) credentials.TransportCredentials {
		return credentials.NewTLS(&tls.Config{RootCAs: roots, Certificates: own})
	}
	o := settings(t)
	for _, verify := range []bool{false, true} {
		o.SSLFile = tempFile(t, fmt.Sprintf("server_key: %q\nserver_cert: %q\ncustom_ca: %q\nclient_verify: %t", key, certificate, known, verify))
		address := start(t, o).GRPCAddress
		check(t, healthOf(t, address, client(must(tls.X509KeyPair(known, knownKey))), ""))
		wantCode(t, healthOf(t, address, insecure.NewCredentials(), ""), codes.Unavailable)
		for _, stranger := range []credentials.TransportCredentials{client(), client(must(tls.X509KeyPair(selfSigned())))} {
			if err := healthOf(t, address, stranger, ""); (err != nil) != verify {
				t.Errorf("with client_verify %t, a stranger got %v", verify, err)
			}
		}
	}
}
