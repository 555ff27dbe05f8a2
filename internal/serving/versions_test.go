package serving_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/format/record"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const warmupFile = "assets.extra/tf_serving_warmup_requests"

// install makes a version appear all at once.
func install(t *testing.T, base string, version int, files map[string][]byte) {
	t.Helper()
	writeFiles(t, filepath.Join(base, "draft"), files)
	check(t, os.Rename(filepath.Join(base, "draft"), filepath.Join(base, fmt.Sprint(version))))
}

func TestSwapsDropNoRequest(t *testing.T) {
	for _, batching := range []bool{false, true} {
		o := settings(t)
		o.BasePath, o.Batching = "ram://"+uniqueName(), batching
		addVersions(t, o.BasePath, 1)
		s := start(t, o)
		var clients sync.WaitGroup
		var done atomic.Bool
		for client := range 4 {
			clients.Go(func() {
				for last := 1; !done.Load(); {
					w := 0
					if client%2 == 0 {
						w = s.weight("m")
					} else if response, err := s.predict(`model_spec { name: "m" } %s`, three); err == nil {
						w = int(response.Outputs["y"].FloatVal[0] / 3)
					}
					if w < last {
						t.Errorf("client %d got weight %d after %d", client, w, last)
						return
					}
					last = w
				}
			})
		}
		for version := 2; version <= 8; version++ {
			addVersions(t, o.BasePath, version)
			eventually(t, "the new version answers", func() bool { return s.weight("m") == version })
		}
		done.Store(true)
		clients.Wait()
		s.awaitStates("m", "8:AVAILABLE 7:END 6:END 5:END 4:END 3:END 2:END 1:END")
	}
}

func TestOldVersionFinishesItsRequests(t *testing.T) {
	o := settings(t)
	s, g := start(t, o), newGate()
	held := later(func() answer { return s.post("m:predict", g.body()) })
	receive(t, g.entered)
	addVersions(t, o.BasePath, 3)
	s.awaitStates("m", "3:AVAILABLE 2:UNLOADING")
	s.post("m/versions/2:predict", g.body()).fails(t, 404)
	close(g.open)
	receive(t, held).is(t, `{"predictions":["`+g.name+`"]}`)
	s.awaitStates("m", "3:AVAILABLE 2:END")
	if page := s.get("/metrics").body; strings.Contains(page, filepath.Join(o.BasePath, "2")) || !strings.Contains(page, filepath.Join(o.BasePath, "3")) {
		t.Errorf("the metrics are not those of version 3 alone: %s", page)
	}

	check(t, os.RemoveAll(filepath.Join(o.BasePath, "3"))) // a rollback
	s.awaitStates("m", "3:END 2:AVAILABLE")
	check(t, os.RemoveAll(o.BasePath))
	eventually(t, "the loss is logged", func() bool { return strings.Contains(s.log.String(), "not as configured") })
	if s.weight("m") != 2 {
		t.Error("the last version went with its folder")
	}
}

func TestSwapsGiveMemoryBack(t *testing.T) {
	const size = 4 << 20
	graph := fmt.Sprintf(`meta_graphs { graph_def {
		node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape { dim { size: 1 } } } } }
		node { name: "w" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: %d } } float_val: [1, 2] } } } }
		node { name: "y" op: "Mul" input: ["x", "w"] attr { key: "T" value { type: DT_FLOAT } } } }
		signature_def { key: "serving_default" value { inputs { key: "x" value { name: "x:0" } } outputs { key: "y" value { name: "y:0" } } } } }`, size/4)
	o := settings(t)
	s := start(t, o)
	var heap []int
	for version := 3; version <= 9; version++ {
		install(t, o.BasePath, version, map[string][]byte{graphFile: []byte(graph)})
		eventually(t, "the old version ends", func() bool { return strings.Contains(s.states("m"), fmt.Sprintf("AVAILABLE %d:END", version-1)) })
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		heap = append(heap, int(stats.HeapAlloc))
	}
	if heap[0] < size || heap[len(heap)-1] > heap[0]+size {
		t.Errorf("with versions of %d bytes, the heap went %v", size, heap)
	}
}

func warmupRecords(logs ...string) (file []byte) {
	for _, log := range logs {
		file = record.Append(file, must(proto.Marshal(message[servingpb.PredictionLog]("%s", log))))
	}
	return file
}

func TestBrokenVersionDisplacesNothing(t *testing.T) {
	// A checkpoint this large is read lazily, so only verifying finds damage in it.
	whole := probeFiles(t, 3, bundle.Item{Name: "large", Value: tensor.Zeros(tensor.Float32, tensor.Shape{1 << 20})})
	whole[warmupFile] = warmupRecords(`predict_log { request { ` + three + ` } }`)
	for _, c := range []struct {
		file    string
		content []byte // nil for none
		code    codes.Code
	}{
		{graphFile, nil, codes.NotFound},
		{graphFile, whole[graphFile][:2000], codes.DataLoss},
		{graphFile, bytes.ReplaceAll(whole[graphFile], []byte(`"Mul"`), []byte(`"Novel"`)), codes.Unimplemented},
		{indexFile, nil, codes.NotFound},
		{shardFile, nil, codes.NotFound},
		{shardFile, whole[shardFile][:1<<20], codes.DataLoss},
		{shardFile, append([]byte{1}, whole[shardFile][1:]...), codes.DataLoss},
		{assetFile, nil, codes.NotFound},
		{warmupFile, whole[warmupFile][:20], codes.DataLoss},
		{warmupFile, warmupRecords(`predict_log { request {} }`), codes.InvalidArgument},
	} {
		o, broken := settings(t), maps.Clone(whole)
		if broken[c.file] = c.content; c.content == nil {
			delete(broken, c.file)
		}
		s := start(t, o)
		install(t, o.BasePath, 3, broken)
		eventually(t, "version 3 fails", func() bool { return strings.HasPrefix(s.states("m"), "3:END") })
		if got, want := s.states("m"), fmt.Sprintf("3:END:%v 2:AVAILABLE", c.code); got != want || s.weight("m") != 2 {
			t.Errorf("with %d bytes of %s, the states are %s, want %s: %s", len(c.content), c.file, got, want, s.get("/v1/models/m").body)
		}
		if c.file != assetFile && start(t, o).weight("m") != 2 {
			t.Errorf("with %d bytes of %s, a new server does not fall back on version 2", len(c.content), c.file)
		}
		writeFiles(t, filepath.Join(o.BasePath, "3"), map[string][]byte{c.file: whole[c.file]})
		s.awaitStates("m", "3:AVAILABLE 2:END")
	}
}

func holdingWarmup(g *gate) []byte {
	return warmupRecords(`predict_log { request { model_spec { signature_name: "hold" }
		inputs { key: "gate" value { dtype: DT_STRING string_val: "` + g.name + `" } } } }`)
}

func TestVersionThatChangesWhileLoadingIsLoadedAgain(t *testing.T) {
	o, g := settings(t), newGate()
	s, files := start(t, o), probeFiles(t, 3)
	files[warmupFile] = holdingWarmup(g)
	install(t, o.BasePath, 3, files)
	receive(t, g.entered)
	if got := s.states("m"); got != "3:LOADING 2:AVAILABLE" || s.weight("m") != 2 {
		t.Errorf("during the warm-up, the states are %s", got)
	}
	writeFiles(t, filepath.Join(o.BasePath, "3"), map[string][]byte{assetFile: []byte("a note, and the rest of it")})
	close(g.open)
	s.awaitStates("m", "3:AVAILABLE 2:END")
	wantAll(t, s.log.String(), "still changing")
}

func TestALoadThatNeverEndsGoesWithItsFolder(t *testing.T) {
	o, g := settings(t), newGate()
	s, files := start(t, o), probeFiles(t, 9)
	files[warmupFile] = holdingWarmup(g)
	install(t, o.BasePath, 9, files)
	receive(t, g.entered)
	check(t, os.RemoveAll(filepath.Join(o.BasePath, "9")))
	receive(t, g.cancelled)
	addVersions(t, o.BasePath, 3)
	eventually(t, "the next version answers", func() bool { return s.weight("m") == 3 })
}

func TestWarmupRecordsAreConfinedAndBounded(t *testing.T) {
	request := `predict_log { request { ` + three + ` } }`
	o := settings(t)
	name := filepath.Join(o.BasePath, "2", warmupFile)
	check(t, os.Mkdir(filepath.Dir(name), 0o700))
	check(t, os.Symlink(tempFile(t, string(warmupRecords(request))), name))
	if _, err := serving.Start(t.Context(), o); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("a link out of the folder gave %v", err)
	}
	o.Model.Files = model.ReadAnywhere
	wantAll(t, start(t, o).log.String(), "records=1")

	o = settings(t)
	o.MaxRequestBytes = 1000
	writeFiles(t, filepath.Join(o.BasePath, "2"), map[string][]byte{warmupFile: record.Append(nil, make([]byte, 1<<20))})
	if _, err := serving.Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), "--max_request_size") {
		t.Errorf("a large record gave %v", err)
	}
}

func TestRemovedModelsDoNotPileUp(t *testing.T) {
	o := settings(t)
	o.AllowReload = true
	s := start(t, o)
	s.weight("m")
	reload := func(name string) {
		request := message[servingpb.ReloadConfigRequest](`config { model_config_list { config { name: %q base_path: %q } } }`, name, o.BasePath+"/missing")
		wantCode(t, s.call("ModelService/HandleReloadConfigRequest", request, new(servingpb.ReloadConfigResponse)), codes.NotFound)
		s.weight(name)
	}
	reload("first")
	s.awaitStates("m", "2:END")
	for i := range 100 {
		reload(fmt.Sprint("other", i))
	}
	wantAll(t, s.states("m"), "there is no model")
	if page := s.get("/metrics").body; strings.Count(page, `model_name="other`) != 33 || strings.Contains(page, `model_name="m"`) {
		t.Errorf("the metrics are not those of the last 33 models: %s", page)
	}
}

func TestFailedVersionIsRetried(t *testing.T) {
	o := settings(t)
	o.LoadRetries, o.RetryAfter = 2, time.Millisecond
	s := start(t, o)
	install(t, o.BasePath, 9, map[string][]byte{graphFile: []byte("damaged")})
	tries := func() int { return strings.Count(s.log.String(), `failed to load" model=m version=9`) }
	eventually(t, "three tries", func() bool { return tries() >= 3 })
	addVersions(t, o.BasePath, 3) // so that more polls have surely passed
	s.awaitStates("m", "9:END:DataLoss 3:AVAILABLE 2:END")
	if tries() != 3 {
		t.Errorf("it was tried %d times", tries())
	}
}

func TestWarmup(t *testing.T) {
	o := settings(t)
	input := fmt.Sprintf(`input { example_list { examples: %+q } }`, example(8))
	writeFiles(t, filepath.Join(o.BasePath, "2"), map[string][]byte{warmupFile: warmupRecords(
		`predict_log { request { model_spec { signature_name: "grow" } } }`,
		`classify_log { request { model_spec { signature_name: "classify" } `+input+` } }`,
		`regress_log { request { model_spec { signature_name: "regress" } `+input+` } }`,
		`multi_inference_log { request { tasks { model_spec { signature_name: "regress" } method_name: "tensorflow/serving/regress" } `+input+` } }`,
	)})
	for _, o.Warmups = range []int{0, 1, 3} {
		if w := start(t, o).weight("m"); w != 2+o.Warmups {
			t.Errorf("after %d warm-ups the weight is %d", o.Warmups, w)
		}
	}
}

func TestPoliciesAndLabels(t *testing.T) {
	o, other := settings(t), t.TempDir()
	addVersions(t, o.BasePath, 1, 3)
	addVersions(t, other, 7)
	check(t, os.Rename(filepath.Join(other, "7"), filepath.Join(other, "00000003")))
	config := func(base, rest string) string {
		return fmt.Sprintf("# a comment\nmodel_config_list: { config: { name: 'm', base_path: %q, model_platform: 'tensorflow' %s } }", base, rest)
	}
	o.ConfigFile = tempFile(t, config(o.BasePath, `model_version_policy { specific { versions: 1 versions: 2 } }
		version_labels { key: "stable" value: 1 } version_labels { key: "canary" value: 2 }
		logging_config { log_collector_config { type: "x" } sampling_config { sampling_rate: 0.1 } }`))
	s := start(t, o)
	expect := func(states string, weights map[string]int) {
		t.Helper()
		s.awaitStates("m", states)
		for path, want := range weights {
			eventually(t, fmt.Sprintf("%s has weight %d", path, want), func() bool { return s.weight(path) == want })
		}
	}
	awaitLog := func(text string) {
		t.Helper()
		eventually(t, "the log has "+text, func() bool { return strings.Contains(s.log.String(), text) })
	}
	expect("2:AVAILABLE 1:AVAILABLE", map[string]int{"m": 2, "m/versions/1": 1, "m/labels/stable": 1, "m/labels/canary": 2})
	wantAll(t, s.log.String(), "logging_config")
	wantAll(t, compact(s.get("/v1/models/m/labels/stable").body), `[{"version":"1",`)
	wantAll(t, compact(s.get("/v1/models/m/labels/stable/metadata").body), `"version":"1"`)

	rewrite(t, o.ConfigFile, config(o.BasePath, `model_version_policy { latest { num_versions: 2 } } version_labels { key: "stable" value: 2 }`))
	expect("3:AVAILABLE 2:AVAILABLE 1:END", map[string]int{"m": 3, "m/labels/stable": 2, "m/labels/canary": 0})

	rewrite(t, o.ConfigFile, config(o.BasePath, `version_labels { key: "stable" value: 4 }`))
	awaitLog("names version 4")
	expect("3:AVAILABLE 2:AVAILABLE 1:END", map[string]int{"m/labels/stable": 2})
	addVersions(t, o.BasePath, 4)
	expect("4:AVAILABLE 3:END 2:END 1:END", map[string]int{"m/labels/stable": 4})

	rewrite(t, o.ConfigFile, "model_config_list {")
	awaitLog("EOF")
	rewrite(t, o.ConfigFile, "")
	awaitLog("no model_config_list")
	rewrite(t, o.ConfigFile, config(o.BasePath, `model_version_policy { specific { versions: 9 } }`))
	awaitLog("none of versions [9]")
	expect("4:AVAILABLE 3:END 2:END 1:END", map[string]int{"m": 4})

	rewrite(t, o.ConfigFile, config(o.BasePath, `model_version_policy { all {} }`))
	expect("4:AVAILABLE 3:AVAILABLE 2:AVAILABLE 1:AVAILABLE", map[string]int{"m/versions/3": 3})
	rewrite(t, o.ConfigFile, config(other, ""))
	expect("4:END 3:AVAILABLE 2:END 1:END", map[string]int{"m": 7})
	rewrite(t, o.ConfigFile, "model_config_list {}")
	expect("4:END 3:END 2:END 1:END", nil)
	s.post("m:predict", `{"inputs": 1}`).fails(t, 404)
}

func TestReload(t *testing.T) {
	o := settings(t)
	o.AllowReload = true
	s := start(t, o)
	reload := func(models string) error {
		request := message[servingpb.ReloadConfigRequest](`config { model_config_list { %s } }`, strings.ReplaceAll(models, "@", fmt.Sprintf("base_path: %q", o.BasePath)))
		return s.call("ModelService/HandleReloadConfigRequest", request, new(servingpb.ReloadConfigResponse))
	}
	wantCode(t, reload(`config { name: "a" @ } config { name: "a" @ }`), codes.InvalidArgument, "twice")
	wantCode(t, reload(`config { name: "a" @ model_platform: "onnx" }`), codes.InvalidArgument, "onnx")
	wantCode(t, reload(`config { name: "a" }`), codes.InvalidArgument, "base_path")
	if s.weight("m") != 2 {
		t.Error("an invalid configuration changed the models")
	}
	check(t, reload(`config { name: "a" @ }`))
	if s.weight("a") != 2 || s.weight("m") != 0 {
		t.Error("the reload returned before it took effect")
	}
	wantCode(t, reload(`config { name: "a" @ version_labels { key: "next" value: 3 } }`), codes.FailedPrecondition, "next")
}

func TestStartFailsClearly(t *testing.T) {
	taken := start(t, settings(t))
	for cause, change := range map[string]func(*serving.Options){
		"no such file":         func(o *serving.Options) { o.BasePath += "/missing" },
		"neither a SavedModel": func(o *serving.Options) { o.BasePath = t.TempDir() },
		"truncated": func(o *serving.Options) {
			o.WaitForModels = true
			check(t, os.Truncate(filepath.Join(o.BasePath, "2", graphFile), 100))
		},
		"tag sets":            func(o *serving.Options) { o.Model.Tags = []string{"train"} },
		"already in use":      func(o *serving.Options) { o.RESTAddress = taken.RESTAddress },
		"line 1":              func(o *serving.Options) { o.ConfigFile = tempFile(t, "model_config_list: 1") },
		"max_batch_size must": func(o *serving.Options) { o.Batching, o.BatchingFile = true, tempFile(t, "max_batch_size {}") },
		"allowed_batch_sizes": func(o *serving.Options) { o.Batching, o.BatchingFile = true, tempFile(t, "allowed_batch_sizes: 4") },
		"with only":           func(o *serving.Options) { o.SSLFile = tempFile(t, "client_verfy: true") },
		"PEM":                 func(o *serving.Options) { o.SSLFile = tempFile(t, "server_key: 'key.pem'") },
	} {
		o := settings(t)
		change(&o)
		if _, err := serving.Start(t.Context(), o); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error about %q", err, cause)
		}
	}
}

func TestStartWaitsForAVersion(t *testing.T) {
	o, log := settings(t), new(logBuffer)
	o.BasePath, o.WaitForModels, o.Log = vfs.Join(t.TempDir(), "late"), true, slog.New(slog.NewTextHandler(log, nil))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	started := later(func() *serving.Server { return must(serving.Start(ctx, o)) })
	eventually(t, "it complains", func() bool { return strings.Contains(log.String(), "no version is ready") })
	install(t, o.BasePath, 1, probeFiles(t, 1))
	s := receive(t, started)
	stop()
	check(t, s.Wait())
	wantAll(t, log.String(), "version available")
}

func TestEarlyLabel(t *testing.T) {
	o := settings(t)
	o.ConfigFile = tempFile(t, fmt.Sprintf(`model_config_list { config { name: "m" base_path: %q version_labels { key: "next" value: 3 } } }`, o.BasePath))
	if _, err := serving.Start(t.Context(), o); err == nil {
		t.Fatal("a label with no version was accepted")
	}
	o.EarlyLabels = true
	s := start(t, o)
	s.post("m/labels/next:predict", `{"inputs": 1}`).fails(t, 404, "version 3")
	addVersions(t, o.BasePath, 3)
	eventually(t, "the label answers", func() bool { return s.weight("m/labels/next") == 3 })
}
