package collective_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/runnel-ml/runnel"
	tf "github.com/runnel-ml/runnel/tensorflow"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// inOneGraph runs a member on each of three CPUs, the last of them first.
func inOneGraph(t *testing.T, member func(s *op.Scope, cpu int32) tf.Output) ([]*tf.Tensor, error) {
	root := op.NewScope()
	var fetches []tf.Output
	for _, cpu := range []int32{2, 0, 1} {
		fetches = append(fetches, member(root.SubScope("member").WithDevice(fmt.Sprint("/device:CPU:", cpu)).SubScope("on"), cpu))
	}
	graph, err := root.Finalize()
	if err != nil {
		return nil, err
	}
	const threeCPUs = "\n\x07\n\x03CPU\x10\x03"
	session, err := tf.NewSession(graph, &tf.SessionOptions{Config: []byte(threeCPUs)})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	return session.Run(nil, fetches, nil)
}

func broadcastFrom(sources ...int32) func(*op.Scope, int32) tf.Output {
	return func(s *op.Scope, cpu int32) tf.Output {
		for _, source := range sources {
			if cpu == source {
				return op.CollectiveBcastSend(s, op.Const(s, []int32{cpu, 7}), 3, 1, 1, tf.MakeShape(2))
			}
		}
		return op.CollectiveBcastRecv(s, tf.Int32, 3, 1, 1, tf.MakeShape(2))
	}
}

func TestWithinOneProcess(t *testing.T) {
	for name, test := range map[string]struct {
		member func(*op.Scope, int32) tf.Output
		want   []int32
	}{
		"gather": {func(s *op.Scope, cpu int32) tf.Output {
			return op.CollectiveGather(s, op.Const(s, []int32{cpu, -cpu}), 3, 1, 1, tf.MakeShape(2))
		}, []int32{0, 0, 1, -1, 2, -2}},
		"mean": {func(s *op.Scope, cpu int32) tf.Output {
			return op.CollectiveReduce(s, op.Const(s, []int32{cpu, 4 * cpu}), 3, 1, 1, "Add", "Div", nil)
		}, []int32{1, 4}},
		"broadcast": {broadcastFrom(1), []int32{1, 7}},
	} {
		results, err := inOneGraph(t, test.member)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		for _, got := range results {
			if !reflect.DeepEqual(got.Value(), test.want) {
				t.Errorf("%s gives %v, want %v", name, got.Value(), test.want)
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	gather := func(value any, size int32) func(*op.Scope, int32) tf.Output {
		return func(s *op.Scope, _ int32) tf.Output {
			one := op.Const(s.SubScope("one"), int32(1))
			return op.CollectiveGatherV2(s, op.Const(s.SubScope("value"), value), op.Const(s, size), one, one, nil)
		}
	}
	for words, member := range map[string]func(*op.Scope, int32) tf.Output{
		"one source, but has 0": broadcastFrom(),
		"one source, but has 2": broadcastFrom(0, 2),
		"rank":                  gather(int32(1), 3),
		"must be positive":      gather([]int32{1}, -3),
		"must be fully known": func(s *op.Scope, _ int32) tf.Output {
			return op.CollectiveBcastRecv(s, tf.Float, 3, 1, 1, tf.MakeShape(-1))
		},
		"int32[2]": func(s *op.Scope, cpu int32) tf.Output {
			return op.CollectiveReduce(s, op.Const(s, make([]int32, 1+cpu%2)), 3, 1, 1, "Add", "Id", nil)
		},
	} {
		if _, err := inOneGraph(t, member); !errors.Is(err, runnel.InvalidArgument) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}
