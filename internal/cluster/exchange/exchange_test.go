package exchange_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/cluster/clustertest"
	"github.com/runnel-ml/runnel/internal/cluster/exchange"
	"github.com/runnel-ml/runnel/internal/rendezvous"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func twoTasks(t *testing.T) (a, b *cluster.Task) {
	clustertest.NoLeaks(t)
	layout := clustertest.New(t, "a", "b")
	return layout.Start(t, "a", 0, cluster.Options{}), layout.Start(t, "b", 0, cluster.Options{})
}

func keyBetween(from, to *cluster.Task) rendezvous.Key {
	return rendezvous.Key{Source: from.Devices[0].Name, Incarnation: from.Devices[0].Incarnation, Target: to.Devices[0].Name, Name: "x"}
}

func move(t *testing.T, value *tensor.Tensor, from, to *cluster.Task) *tensor.Tensor {
	t.Helper()
	sender, receiver := exchange.Of(from).Open(1, from.Peers()), exchange.Of(to).Open(1, to.Peers())
	defer receiver.Release()
	err := sender.Send(keyBetween(from, to), rendezvous.Value{Tensor: value})
	sender.Release()
	if err == nil {
		value, err = receiver.Recv(t.Context(), keyBetween(from, to))
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestTensorsCross(t *testing.T) {
	a, b := twoTasks(t)
	for _, value := range []*tensor.Tensor{nil, tensor.Scalar(1.5), tensor.Vector("a", ""), tensor.Vector(make([]int32, 1<<16)...)} {
		if got := move(t, value, a, b); (got == nil) != (value == nil) || value != nil && fmt.Sprint(got) != fmt.Sprint(value) {
			t.Errorf("%v came as %v", value, got)
		}
	}
}

func TestAHandleWorksAgainAtHome(t *testing.T) {
	a, b := twoTasks(t)
	variable := a.Env.Resources.NewVariable("v")
	abroad := move(t, tensor.Handle(variable), a, b)
	if name := tensor.Data[tensor.Object](abroad)[0].TypeName(); !strings.Contains(name, a.Name()) {
		t.Errorf("an op would call it a %s", name)
	}
	if back := tensor.Data[tensor.Object](move(t, abroad, b, a))[0]; back != variable {
		t.Errorf("it came back as %v", back)
	}
}

func TestARestartedSenderSaysSo(t *testing.T) {
	a, b := twoTasks(t)
	key, step := keyBetween(a, b), exchange.Of(b).Open(1, b.Peers())
	defer step.Release()
	key.Incarnation++
	if _, err := step.Recv(t.Context(), key); !errors.Is(err, status.Aborted) || !strings.Contains(err.Error(), a.Name()) {
		t.Errorf("got %v", err)
	}
}
