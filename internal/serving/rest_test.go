package serving_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/optest"
)

func TestRESTAnswers(t *testing.T) {
	s := start(t, settings(t))
	for _, c := range [][3]string{
		{"m:predict", `{"instances": [[1], [2.5]]}`, `{"predictions":[[2.0],[5.0]]}`},
		{"m:predict", `{"instances": [1, 2, 5]}`, `{"predictions":[2.0,4.0,10.0]}`}, // not the declared rank
		{"m/versions/2:predict", `{"instances": [{"x": [1]}, {"x": [3]}]}`, `{"predictions":[[2.0],[6.0]]}`},
		{"%6d:predict", `{"inputs": [[1], [2]], "id": {"unused": [null]}}`, `{"outputs":[[2.0],[4.0]]}`},
		{"m:predict", `{"inputs": {"x": [[1]], "unused": 3}}`, `{"outputs":[[2.0]]}`},
		{"m:predict", `{"inputs": [NaN, Infinity, -Infinity, -0.0, 1e-7, 0.1], "signature_name": "FLOAT"}`, `{"outputs":[NaN,Infinity,-Infinity,-0.0,1e-07,0.1]}`},
		{"m:predict", `{"signature_name": "DOUBLE", "inputs": 0.30000000000000004}`, `{"outputs":0.30000000000000004}`},
		{"m:predict", `{"signature_name": "HALF", "inputs": [[], []]}`, `{"outputs":[[],[]]}`},
		{"m:predict", `{"signature_name": "BFLOAT16", "instances": [1.5, 257]}`, `{"predictions":[1.5,256.0]}`},
		{"m:predict", `{"signature_name": "INT64", "inputs": [9007199254740993, -9223372036854775808]}`, `{"outputs":[9007199254740993,-9223372036854775808]}`},
		{"m:predict", `{"signature_name": "UINT64", "inputs": [18446744073709551615]}`, `{"outputs":[18446744073709551615]}`},
		{"m:predict", `{"signature_name": "INT8", "inputs": [-128, 127]}`, `{"outputs":[-128,127]}`},
		{"m:predict", `{"signature_name": "BOOL", "instances": [true, false]}`, `{"predictions":[true,false]}`},
		{"m:predict", `{"signature_name": "STRING", "instances": [{"b64": "aGk="}, "\ud83d\ude00\n", {"b64": "/w"}]}`, `{"predictions":["hi","😀\n",{"b64":"/w=="}]}`},
		{"m:predict", `{"signature_name": "several", "instances": [{"id": 1, "text": "a", "extra": 3}, {"text": {"b64": "Yg=="}, "extra": 4, "id": 2}]}`,
			`{"predictions":[{"extra":3,"id":1,"text":"a","text_bytes":{"b64":"YQ=="}},{"extra":4,"id":2,"text":"b","text_bytes":{"b64":"Yg=="}}]}`},
		{"m:predict", `{"signature_name": "several", "inputs": {"id": [1, 2], "text": "a"}}`, `{"outputs":{"extra":[7],"id":[1,2],"text":"a","text_bytes":{"b64":"YQ=="}}}`},
		{"m:classify", `{"signature_name": "classify", "examples": [{"x": 1.0}, {"x": [3.0], "other": ["a", {"b64": ""}]}]}`, `{"results":[[["1",2.0]],[["3",6.0]]]}`},
		{"m:regress", `{"signature_name": "regress", "context": {"x": 4.0}, "examples": [{}, {"x": 1.5}]}`, `{"results":[8.0,3.0]}`},
		{"m:predict", `{"signature_name": "grow", "inputs": {}}`, `{"outputs":3.0}`},
		{"m:predict", `{"instances": [[1]]}`, `{"predictions":[[3.0]]}`},
	} {
		s.post(c[0], c[1]).is(t, c[2])
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := start(t, settings(t))
	for _, c := range []struct {
		path, body string
		code       int
		cause      string
	}{
		{"m:predict", ``, 400, "body is empty"},
		{"m:predict", `[1]`, 400, "expected an object"},
		{"m:predict", `{"instances": [[1], [2]`, 400, "the text ends at offset 23"},
		{"m:predict", `{'instances': [1]}`, 400, "a key in double quotes"},
		{"m:predict", `{"instances": [[1],]}`, 400, "offset 19: expected a value"},
		{"m:predict", `{"instances": [[1]]} x`, 400, "the end of the text"},
		{"m:predict", `{"data": 1}`, 400, "neither"},
		{"m:predict", `{"instances": [1], "inputs": [1]}`, 400, "either"},
		{"m:predict", `{"instances": []}`, 400, "instances: the list is empty"},
		{"m:predict", `{"instances": 1}`, 400, "expected a list"},
		{"m:predict", `{"instances": [[1], [2, 3]]}`, 400, "instances[1]: the lists are ragged: expected a list of 1, but found one of 2"},
		{"m:predict", `{"inputs": {"x": [[1], 2]}}`, 400, "inputs.x[1]: the lists are ragged"},
		{"m:predict", `{"inputs": [1, [2]]}`, 400, "ragged"},
		{"m:predict", `{"inputs": [[], [1]]}`, 400, "ragged"},
		{"m:predict", `{"instances": [["1"]]}`, 400, "instances[0][0]: expected a number of type float32"},
		{"m:predict", `{"instances": [[null]]}`, 400, "found null"},
		{"m:predict", `{"instances": [{"z": 1}]}`, 400, `no input \"z\"; its inputs are [\"x\"]`},
		{"m:predict", `{"instances": [{"y:0": 1}]}`, 400, "no input"},
		{"m:predict", `{"instances": [{"x": 1, "x": 2}]}`, 400, "twice"},
		{"m:predict", `{"instances": [{"x": 1}, {}]}`, 400, `instances[1]: input \"x\" is missing`},
		{"m:predict", `{"instances": [{}, {"x": 1}]}`, 400, "earlier instances lack"},
		{"m:predict", `{"instances": ` + strings.Repeat("[", 1<<20), 400, "nested more than 64 deep"},
		{"m:predict", `{"unused": ` + strings.Repeat(`{"a":`, 1<<18), 400, "nested more than 64 deep"},
		{"m:classify", `{"examples": [{"x": ` + strings.Repeat("[", 1<<20), 400, "nested more than 64 deep"},
		{"m:predict", `{"signature_name": 1, "inputs": 1}`, 400, "signature_name: expected a string"},
		{"m:predict", `{"inputs": 1, "signature_name": "nope"}`, 400, `no signature \"nope\"`},
		{"m:predict", `{"signature_name": "UINT8", "inputs": [256]}`, 400, "in the range of uint8, but found 256"},
		{"m:predict", `{"signature_name": "INT64", "inputs": [9223372036854775808]}`, 400, "range of int64"},
		{"m:predict", `{"signature_name": "INT32", "inputs": [1.5]}`, 400, "an integer"},
		{"m:predict", `{"signature_name": "STRING", "inputs": {"b64": "*"}}`, 400, "base64"},
		{"m:predict", `{"signature_name": "STRING", "inputs": "\ud83d"}`, 400, "escape"},
		{"m:predict", `{"signature_name": "COMPLEX64", "inputs": [1]}`, 501, "use gRPC"},
		{"m:predict", `{"signature_name": "several", "instances": [1]}`, 400, "an object that names"},
		{"m:predict", `{"signature_name": "several", "inputs": {"id": 1}}`, 400, `lacks inputs [\"text\"]`},
		{"m:predict", `{"signature_name": "count", "instances": ["a"]}`, 400, "do not share a batch size"},
		{"m:predict", `{"signature_name": "parse", "instances": ["seven"]}`, 400, "seven"},
		{"m:classify", `{"examples": [{"x": 1.0}]}`, 400, "Classify needs a signature"},
		{"m:classify", `{"signature_name": "regress", "examples": [{"x": 1.0}]}`, 400, "an output among"},
		{"m:regress", `{"signature_name": "regress", "examples": []}`, 400, "at least one"},
		{"m:regress", `{"signature_name": "regress", "examples": [{"x": [1.0, "a"]}]}`, 400, "examples[0].x[1]: a feature cannot mix"},
		{"other:predict", `{"inputs": 1}`, 404, `no model \"other\"`},
		{"m/versions/9:predict", `{"inputs": 1}`, 404, "version 9"},
		{"m/labels/stable:predict", `{"inputs": 1}`, 400, "no version label"},
		{"m/versions/x:predict", `{"inputs": 1}`, 400, "malformed request"},
		{"m:guess", `{"inputs": 1}`, 400, "malformed request"},
		{"m", `{"inputs": 1}`, 400, "malformed request"},
	} {
		s.post(c.path, c.body).fails(t, c.code, c.cause)
		s.post("m:predict", `{"instances": [[1]]}`).is(t, `{"predictions":[[2.0]]}`)
	}
	s.get("/").fails(t, 404, "/v1/models/NAME")
	s.get("/v1/models/m:predict").fails(t, 400, "malformed request")
	s.get("/v1/models/m/versions/9").fails(t, 404, "no version 9")
}

func zipped(text string) io.Reader {
	var content bytes.Buffer
	w := gzip.NewWriter(&content)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return &content
}

func TestAByteOrderMarkIsSkipped(t *testing.T) {
	start(t, settings(t)).post("m:predict", "\ufeff"+`{"inputs": [[1]]}`).is(t, `{"outputs":[[2.0]]}`)
}

func TestBodies(t *testing.T) {
	o := settings(t)
	o.MaxRequestBytes = 10_000
	s := start(t, o)
	send := func(body io.Reader, encoding string) answer {
		return s.send(t.Context(), http.MethodPost, "/v1/models/m:predict", body, "Content-Encoding", encoding)
	}
	padded := func(size int) string { return `{"inputs":[[1]]` + strings.Repeat(" ", size-16) + "}" }
	chunked := func(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
	const want = `{"outputs":[[2.0]]}`
	send(strings.NewReader(padded(10_000)), "").is(t, want)
	send(chunked(padded(10_000)), "").is(t, want)
	send(zipped(padded(10_000)), "gzip").is(t, want)
	send(strings.NewReader(padded(10_001)), "").fails(t, 413, "its body", "--max_request_size")
	send(chunked(padded(10_001)), "").fails(t, 413, "its body")
	send(zipped(padded(1<<20)), "gzip").fails(t, 413, "its body")
	send(strings.NewReader(padded(100)), "gzip").fails(t, 400, "gzip")
	send(strings.NewReader(padded(100)), "br").fails(t, 415, "br")
	s.post("m:predict", `{"inputs":[`+strings.Repeat("0,", 4000)+`0]}`).fails(t, 413, "its tensors")
	s.post("m:regress", `{"signature_name":"regress","context":{"c":"`+strings.Repeat("c", 2000)+`"},"examples":[{},{},{},{},{},{}]}`).fails(t, 413, "context")
	send(strings.NewReader(padded(100)), "identity").is(t, want)
}

func TestClientThatSendsEverythingFirstSeesItsRefusal(t *testing.T) {
	const size = 32 << 20 // more than the sockets hold
	o := settings(t)
	o.MaxRequestBytes = 1000
	conn := must(net.Dial("tcp", start(t, o).RESTAddress))
	defer conn.Close()
	_, err := fmt.Fprintf(conn, "POST /v1/models/m:predict HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", size, make([]byte, size))
	check(t, err)
	wantAll(t, string(must(io.ReadAll(conn))), "HTTP/1.1 413", "too large")
}

func compact(text string) string {
	var packed bytes.Buffer
	if err := json.Compact(&packed, []byte(text)); err != nil {
		return err.Error()
	}
	return packed.String()
}

func TestStatusAndMetadata(t *testing.T) {
	o := settings(t)
	o.BasePath = "../../testdata/digits"
	s := start(t, o)
	for _, path := range []string{"/v1/models/m", "/v1/models/m/versions/1"} {
		const want = `{"model_version_status":[{"version":"1","state":"AVAILABLE","status":{"error_code":"OK","error_message":""}}]}`
		if got := s.get(path); compact(got.body) != want || got.header.Get("Content-Type") != "application/json" {
			t.Errorf("%s: got %v", path, got)
		}
	}
	wantAll(t, compact(s.get("/v1/models/m/metadata").body),
		`{"model_spec":{"name":"m","signature_name":"","version":"1"},"metadata":{"signature_def":{"signature_def":{"__saved_model_init_op":`,
		`"dtype":"DT_FLOAT","tensor_shape":{"dim":[{"size":"-1","name":""},{"size":"10","name":""}],"unknown_rank":false}`,
		`"method_name":"tensorflow/serving/predict"`)
}

func TestFrozenGraph(t *testing.T) {
	o := settings(t)
	o.BasePath = tempFile(t, `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
		node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_INT32 } } }`)
	s := start(t, o)
	s.post("m:predict", `{"instances": [1, 2]}`).is(t, `{"predictions":[-1,-2]}`)
	wantAll(t, compact(s.get("/v1/models/m/metadata").body), `"dtype":"DT_INT32"`)
}

func TestNamesStayText(t *testing.T) {
	o := settings(t)
	o.ModelName = "a\"b\nc"
	s := start(t, o)
	const path = "a%22b%0Ac"
	s.post(path+":predict", `{"signature_name": "odd \"name\"\n<b>", "instances": [{"in\u001b[2J": 1}]}`).is(t, `{"predictions":[{"a\"\u001b":1.0,"b":1.0}]}`)
	s.post(path+":predict", `{"signature_name": "print", "inputs": "\nlevel=ERROR \u001b[2J"}`)
	for _, got := range []answer{s.get("/v1/models/" + path + "/metadata"), s.post(path+":predict", `{"signature_name": "?", "inputs": 1}`), s.post("%ff:predict", "")} {
		if !json.Valid([]byte(got.body)) || strings.ContainsAny(got.body, "<\x1b") {
			t.Errorf("a name escaped in %s", got.body)
		}
	}
	wantAll(t, s.get("/metrics").body, `request_count{model_name="a\"b\nc",status="OK"}`, `request_count{model_name="",status="NOT_FOUND"} 1`)
	wantAll(t, s.log.String(), `msg="the model printed" model="a\"b\nc" version=2 text="\nlevel=ERROR \x1b[2J"`)
}

func TestModelsReadOnlyTheirOwnFolder(t *testing.T) {
	o, outside := settings(t), tempFile(t, "elsewhere")
	read := func(s *server, name string) answer {
		return s.post("m:predict", `{"signature_name": "read", "inputs": `+string(must(json.Marshal(name)))+`}`)
	}
	s := start(t, o)
	read(s, filepath.Join(o.BasePath, "2", assetFile)).is(t, `{"outputs":"a note"}`)
	read(s, outside).fails(t, 403)
	o.Model.Files = model.ReadAnywhere
	read(start(t, o), outside).is(t, `{"outputs":"elsewhere"}`)
}

func TestCORS(t *testing.T) {
	o := settings(t)
	for _, o.CORS = range []bool{false, true} {
		got := start(t, o).send(t.Context(), http.MethodOptions, "/v1/models/m:predict", nil, "Origin", "http://127.0.0.1")
		if allowed := got.code == http.StatusOK && got.header.Get("Access-Control-Allow-Origin") == "*"; allowed != o.CORS {
			t.Errorf("with CORS %t, got %v", o.CORS, got)
		}
	}
}

// These are the requests of TensorFlow Serving's own guide, on its own models.
func TestServingsModelsOverREST(t *testing.T) {
	corpus, o := optest.CorpusDir(t, "models"), settings(t)
	o.ConfigFile = tempFile(t, strings.ReplaceAll(`model_config_list {
		config { name: "two" base_path: "@/serving_snappy_index/model" }
		config { name: "three" base_path: "@/serving_half_plus_three/model" }
		config { name: "counter" base_path: "@/serving_counter/model" }
		config { name: "text" base_path: "@/half_plus_two_pbtxt/model" }
	}`, "@", filepath.ToSlash(corpus)))
	s := start(t, o)
	for _, c := range [][3]string{
		{"two:predict", `{"instances": [1.0, 2.0, 5.0]}`, `{"predictions":[2.5,3.0,4.5]}`},
		{"text:predict", `{"inputs": [[1.0], [2.0]]}`, `{"outputs":[[2.5],[3.0]]}`},
		{"two:classify", `{"signature_name": "classify_x_to_y", "examples": [{"x": 2.0}]}`, `{"results":[[["",3.0]]]}`},
		{"two:regress", `{"signature_name": "regress_x_to_y", "examples": [{"x": 2.0}]}`, `{"results":[3.0]}`},
		{"three:predict", `{"instances": [1.0, 2.0, 5.0]}`, `{"predictions":[3.5,4.0,5.5]}`},
		{"three:regress", `{"signature_name": "tensorflow/serving/regress", "examples": [{"x": 1.0}, {"x": 2.0}]}`, `{"results":[3.5,4.0]}`},
		{"counter:predict", `{"signature_name": "get_counter", "inputs": {}}`, `{"outputs":0.0}`},
		{"counter:predict", `{"signature_name": "incr_counter_by", "inputs": 3}`, `{"outputs":3.0}`},
		{"counter:predict", `{"signature_name": "incr_counter", "inputs": {}}`, `{"outputs":4.0}`},
		{"counter:predict", `{"signature_name": "get_counter", "inputs": {}}`, `{"outputs":4.0}`},
	} {
		s.post(c[0], c[1]).is(t, c[2])
	}
}
