package model

import (
	"maps"
	"slices"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
)

// Ports returns one side of a signature of g, in the order of its keys.
func Ports(g *graph.Graph, infos map[string]*pb.TensorInfo) (ports []Port) {
	for _, key := range slices.Sorted(maps.Keys(infos)) {
		ports = appendPorts(ports, g, key, infos[key])
	}
	return ports
}
