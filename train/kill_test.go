package train_test

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

var (
	kills  = flag.Int("kills", 10, "how many saving processes to kill")
	saveTo = flag.String("save-to", "", "be the process that saves in this folder until it is killed")
)

const killedLen = 20_000

// saveForEver writes one generation after another in each of the three ways, and prints each once it is whole.
func saveForEver(t *testing.T, dir string) {
	s := newScope(t)
	weight, bias := variable(s, "weight", make([]float32, killedLen)), variable(s, "bias", float32(0))
	variables := train.Variables{"weight": weight, "bias": bias}
	signature := train.Signature{Function: affine(weight, bias), Outputs: []string{"y", "product"}}
	for generation := float32(1); ; generation++ {
		weight.Assign(s, op.Const(s, slices.Repeat([]float32{generation}, killedLen)))
		bias.Assign(s, op.Const(s, generation))
		check(t, variables.Save(s, filepath.Join(dir, "one")))
		must(train.Checkpoints{Dir: filepath.Join(dir, "model"), Keep: 1}.Save(s, variables))
		check(t, train.Export(s, filepath.Join(dir, "model"), variables, signature))
		fmt.Println(generation)
	}
}

func TestKillDuringASaveLosesNothing(t *testing.T) {
	if *saveTo != "" {
		saveForEver(t, *saveTo)
	}
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" {
		t.Skip("folders cannot be exchanged in one step here")
	}
	dir := t.TempDir() // each process meets what the last one left
	for range *kills {
		saver := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$", "-save-to", dir)
		lines := bufio.NewScanner(must(saver.StdoutPipe()))
		check(t, saver.Start())
		lines.Scan()
		start := time.Now()
		if !lines.Scan() || lines.Text() != "2" {
			t.Fatalf("the saver printed %q", lines.Text())
		}
		time.Sleep(rand.N(time.Since(start) + 1)) // to somewhere in the third generation
		check(t, saver.Process.Kill())
		done := float32(2)
		for lines.Scan() {
			done++
		}
		_ = saver.Wait() // it was killed

		whole := func(what string, first, all *tensor.Tensor) {
			generation := tensor.Data[float32](first)[0]
			if generation != done && generation != done+1 || slices.ContainsFunc(tensor.Data[float32](all), func(v float32) bool { return v != generation }) {
				t.Fatalf("after generation %v, %s holds %v and %v", done, what, first, all)
			}
		}
		s := newScope(t)
		weight, bias := variable(s, "weight", make([]float32, killedLen)), variable(s, "bias", float32(0))
		for _, prefix := range []string{filepath.Join(dir, "one"), must(train.Checkpoints{Dir: filepath.Join(dir, "model")}.Latest())} {
			check(t, train.Variables{"weight": weight, "bias": bias}.Restore(s, prefix))
			whole(prefix, valueOf(t, s, bias.Read(s)), valueOf(t, s, weight.Read(s)))
		}
		run := func(x float32) tensors {
			return predict(t, filepath.Join(dir, "model"), "", tensors{"x": tensor.Vector(x)})
		}
		whole("the model", run(0)["y"], run(1)["product"])
	}
}
