package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/runnel-ml/runnel/internal/format/npy"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/serving/tfjson"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// inputKeys has the one input of each model that is used.
var inputKeys = map[string]string{"mlp": "features", "mobilenet_v2": "image"}

// input returns the first example of a model's recorded input.
func (b *bench) input(name string) (*tensor.Tensor, error) {
	content, err := os.ReadFile(filepath.Join(b.zoo, name, inputKeys[name]+".npy"))
	if err != nil {
		return nil, err
	}
	recorded, err := npy.Decode(content)
	if err != nil {
		return nil, err
	}
	return recorded.Part(0, append([]int{1}, recorded.Shape()[1:]...)...), nil
}

const wrkScript = `wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = [==[%s]==]
function done(s)
  local e = s.errors
  print("figures", s.requests, s.duration, e.connect + e.read + e.write + e.status + e.timeout)
end
`

// wrk is a run of that program, which posts a model's input.
type wrk struct {
	*exec.Cmd
	output bytes.Buffer
}

func (b *bench) startWrk(ctx context.Context, name string, server *process, duration time.Duration) (*wrk, error) {
	input, err := b.input(name)
	if err != nil {
		return nil, err
	}
	body, err := tfjson.AppendPredictions(nil, make([]model.Port, 1), []*tensor.Tensor{input}, true)
	if err != nil {
		return nil, err
	}
	script := filepath.Join(b.scratch, "post.lua")
	if err := os.WriteFile(script, fmt.Appendf(nil, wrkScript, bytes.Replace(body, []byte("predictions"), []byte("instances"), 1)), 0o600); err != nil {
		return nil, err
	}
	w := &wrk{Cmd: exec.CommandContext(ctx, "wrk", "-t1", fmt.Sprint("-c", connections), fmt.Sprint("-d", int(duration.Seconds())),
		"--timeout=30s", "-s", script, "http://"+server.address+"/v1/models/m:predict")}
	w.Stdout, w.Stderr = &w.output, os.Stderr
	return w, w.Start()
}

// finish waits for wrk, and fails if any request did.
func (w *wrk) finish() (requests int, perSecond float64, err error) {
	if err := w.Wait(); err != nil {
		return 0, 0, err
	}
	var microseconds, failed int
	_, figures, _ := bytes.Cut(w.output.Bytes(), []byte("figures"))
	if _, err := fmt.Sscan(string(figures), &requests, &microseconds, &failed); err != nil || failed > 0 || requests == 0 {
		return 0, 0, fmt.Errorf("requests failed:\n%s", &w.output)
	}
	return requests, 1e6 * float64(requests) / float64(microseconds), nil
}

// restRate compares a small model's request rate with that of a handler that does nothing.
func (b *bench) restRate(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	empty, err := launch(ctx, self, "-empty="+loopback+":PORT")
	if err != nil {
		return err
	}
	defer empty.stop()
	server, err := b.serve(ctx, filepath.Join(b.zoo, "mlp", "model"), "--port=0", "--rest_api_port=PORT")
	if err != nil {
		return err
	}
	defer server.stop()
	rateOf := func(p *process) func() (float64, error) {
		return func() (float64, error) {
			w, err := b.startWrk(ctx, "mlp", p, b.duration)
			if err != nil {
				return 0, err
			}
			_, rate, err := w.finish()
			return rate, err
		}
	}
	return b.compare(side{name: "mlp over REST", perSecond: rateOf(server)}, side{"an empty handler", rateOf(empty), 0.5})
}

func (b *bench) swaps(ctx context.Context) error {
	return errors.Join(b.swapsOf(ctx, "mlp"), b.swapsOf(ctx, "mobilenet_v2"))
}

// swapsOf copies in new versions under load, file by file, and watches the server's resident memory.
func (b *bench) swapsOf(ctx context.Context, name string) error {
	const swaps, allowedGrowth = 20, 1.15
	base, files := filepath.Join(b.scratch, name), os.DirFS(filepath.Join(b.zoo, name, "model"))
	folder := func(version int) string { return filepath.Join(base, strconv.Itoa(version)) }
	if err := os.CopyFS(folder(1), files); err != nil {
		return err
	}
	server, err := b.serve(ctx, base, "--port=0", "--rest_api_port=PORT", "--file_system_poll_wait_seconds=0.1", "--log_level=error")
	if err != nil {
		return err
	}
	defer server.stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w, err := b.startWrk(ctx, name, server, deadline)
	if err != nil {
		return err
	}
	var resident []float64
	for version := 2; version <= 1+swaps; version++ {
		err := os.CopyFS(folder(version), files)
		if err == nil {
			err = await(ctx, "the old version ends", func() bool { return hasEnded(server, version-1) })
		}
		megabytes, readErr := server.residentMB()
		if err := errors.Join(err, readErr, os.RemoveAll(folder(version-1))); err != nil {
			return err
		}
		resident = append(resident, megabytes)
	}
	if err := w.Process.Signal(os.Interrupt); err != nil {
		return err
	}
	requests, _, err := w.finish()
	if err != nil {
		return err
	}
	early, late := median(resident[:5]), median(resident[swaps-5:])
	fmt.Printf("%s, %d swaps: none of %d requests failed; resident MB: %.0f over the first five, %.0f over the last five, %.0f at most\n",
		name, swaps, requests, early, late, slices.Max(resident))
	if late > allowedGrowth*early {
		return fmt.Errorf("%s: memory grew: %.0f", name, resident)
	}
	return nil
}

func hasEnded(server *process, version int) bool {
	response, err := http.Get(fmt.Sprintf("http://%s/v1/models/m/versions/%d", server.address, version))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return bytes.Contains(text, []byte(`"END"`))
}
