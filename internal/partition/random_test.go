package partition_test

import (
	"fmt"
	"testing"

	"github.com/runnel-ml/runnel/internal/partition/partitiontest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestPlacementNeverChangesTheAnswer(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			program := partitiontest.Random(t, seed, "/job:chief", "/job:ps", "/job:worker")
			cluster := newTasks(t, program.Def, threeTasks())
			parts := cluster.split(program.Request)
			program.Check(t, func(feed *tensor.Tensor) []*tensor.Tensor { return cluster.run(parts, []*tensor.Tensor{feed}, 2) })
		})
	}
}
