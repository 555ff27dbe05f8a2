package checkpoint

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Graph is the objects of a checkpoint that has been read. A name-based checkpoint has none.
type Graph []*Object

// ReadGraph reads a checkpoint's object graph.
func ReadGraph(reader *bundle.Reader) (Graph, error) {
	encoded, err := reader.Read(graphKey)
	if status.CodeOf(err) == status.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	objects := new(pb.TrackableObjectGraph)
	if encoded.DType() != tensor.String || encoded.Len() != 1 || proto.Unmarshal([]byte(tensor.Data[string](encoded)[0]), objects) != nil {
		return nil, status.Errorf(status.DataLoss, "the checkpoint's object graph is damaged")
	}
	return objects.Nodes, nil
}

func (g Graph) object(id int32) *Object {
	if id < 0 || int(id) >= len(g) {
		return nil
	}
	return g[id]
}

// Variable returns the key of an object's value and its own name. Both are empty unless it is a variable.
func (g Graph) Variable(id int32) (key, name string) {
	for _, attribute := range g.object(id).GetAttributes() {
		if attribute.Name == valueAttribute {
			return attribute.CheckpointKey, attribute.FullName
		}
	}
	return "", ""
}

// follow returns the key of the variable at the end of a path, or nothing.
func (g Graph) follow(path string) string {
	var id int32
	for name := range strings.SplitSeq(path, "/") {
		children := g.object(id).GetChildren()
		i := slices.IndexFunc(children, func(edge *Edge) bool { return edge.LocalName == name })
		if i < 0 {
			return ""
		}
		id = children[i].NodeId
	}
	key, _ := g.Variable(id)
	return key
}

// named returns the key of the only variable that has a name, or nothing.
func (g Graph) named(wanted string) (found string) {
	for id := range g {
		if key, name := g.Variable(int32(id)); name == wanted && found != "" {
			return ""
		} else if name == wanted {
			found = key
		}
	}
	return found
}

// Find returns the key of the value that a path stands for, or nothing. The path may be any route through
// the graph, a key with or without ValueSuffix, or the name of exactly one variable, in that order.
func (g Graph) Find(reader *bundle.Reader, path string) string {
	for _, key := range []string{g.follow(path), path + ValueSuffix, path} {
		if _, err := reader.Select(key, nil); status.CodeOf(err) != status.NotFound {
			return key
		}
	}
	return g.named(path)
}
