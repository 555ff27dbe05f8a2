package main

import (
	"math"
	"reflect"
	"testing"
)

func TestTwoDevicesMatchOne(t *testing.T) {
	alone, replicas, err := train()
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(replicas[0], replicas[1]) {
		t.Errorf("the replicas have drifted apart: %v", replicas)
	}
	for i, truth := range []float64{2, -3, 0.5} {
		one, two := float64(alone[i][0]), float64(replicas[0][i][0])
		if math.Abs(one-two) > 1e-5 || math.Abs(one-truth) > 0.1 {
			t.Errorf("weight %d is %v on one device and %v on two, for data made with %v", i, one, two, truth)
		}
	}
}
