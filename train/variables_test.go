package train_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
	"github.com/runnel-ml/runnel/train"
)

func TestResumingEqualsNotStopping(t *testing.T) {
	series := train.Checkpoints{Dir: t.TempDir(), Keep: 2}
	run := func(checkpoints train.Checkpoints, steps int) (*op.Scope, network) {
		s, random := scopeWith(t, &tf.ContextOptions{Async: true}), rand.New(rand.NewPCG(1, 1))
		net := newNetwork(s, []int64{4, 5}, []int64{5, 3})
		optimizer := train.NewOptimizer(s, train.Adam{}, net...)
		state := train.ByName(net...).With("optimizer", optimizer.State())
		if latest := must(checkpoints.Latest()); latest != "" {
			check(t, state.Restore(s, latest))
		}
		batch := []tf.Output{op.Const(s, normal(random, 1, 8, 4)), op.Const(s, integers(random, 3, 8))}
		for range steps {
			net.step(optimizer)(s, batch)
			must(checkpoints.Save(s, state))
		}
		return s, net
	}
	run(series, 2)
	s, resumed := run(series, 2)
	other, straight := run(train.Checkpoints{Dir: t.TempDir()}, 4)
	for i := range resumed {
		expectNear(t, resumed[i].Name(), valueOf(t, s, resumed[i].Read(s)), valueOf(t, other, straight[i].Read(other)), 0)
	}
	if kept := must(filepath.Glob(series.Dir + "/*.index")); len(kept) != 2 || filepath.Base(kept[0]) != "ckpt-3.index" {
		t.Errorf("the folder keeps %q", kept)
	}
}

func TestRestoreChangesAllOrNothing(t *testing.T) {
	s, prefix := newScope(t), filepath.Join(t.TempDir(), "c")
	check(t, train.ByName(variable(s, "a", float32(1)), variable(s, "b", []string{"x", "y"})).Save(s, prefix))
	a := variable(s, "a", float32(9))
	for want, b := range map[string]*op.Variable{
		`but the variable is string[1]`: variable(s, "b", []string{"z"}),
		`but the variable is int32[2]`:  variable(s, "b", []int32{1, 2}),
		`has nothing for ["c"]`:         variable(s, "c", 1.0),
		`is nil`:                        nil,
	} {
		err := train.ByName(a, b).Restore(s, prefix)
		if _, public := errors.AsType[*runnel.Error](err); !public || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a *runnel.Error with %q", err, want)
		}
		expectHolds(t, s, a, float32(9))
	}
	check(t, train.ByName(a).Restore(s, prefix))
	expectHolds(t, s, a, float32(1))
}

func TestRestoresALoadedModelFromItsOwnVariables(t *testing.T) {
	s, loaded := newScope(t), must(op.LoadModel(t.Context(), "testdata/keras3"))
	defer loaded.Close()
	first, prefix := train.Trainable(loaded)[0], filepath.Join(t.TempDir(), "c")
	want, state := valueOf(t, s, first.Read(s)), train.ByName(loaded.Variables()...)
	check(t, state.Save(s, prefix))
	first.Assign(s, op.OnesLike(s, first.Read(s)))
	check(t, state.Restore(s, prefix))
	expectNear(t, first.Name(), valueOf(t, s, first.Read(s)), want, 0)
}

func TestAFailedScopeSavesNothing(t *testing.T) {
	s, dir := newScope(t), filepath.Join(t.TempDir(), "new")
	state := train.ByName(variable(s, "v", 1.0))
	s.UpdateErr("Step", errors.New("it failed"))
	_, seriesErr := train.Checkpoints{Dir: dir}.Save(s, state)
	if err := state.Save(s, filepath.Join(dir, "c")); err == nil || seriesErr == nil {
		t.Errorf("got %v and %v", err, seriesErr)
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Error("the folder was made")
	}
}
