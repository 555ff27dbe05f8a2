// Package checkpoint gives a bundle of tensors the object graph and the state file of tf.train.Checkpoint.
package checkpoint

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const (
	graphKey       = "_CHECKPOINTABLE_OBJECT_GRAPH"
	valueAttribute = "VARIABLE_VALUE"
	// ValueSuffix follows a variable's path in the key of its value.
	ValueSuffix = "/.ATTRIBUTES/" + valueAttribute
)

// Object is a node of an object graph.
type Object = pb.TrackableObjectGraph_TrackableObject

// Edge is an object's link to a child.
type Edge = pb.TrackableObjectGraph_TrackableObject_ObjectReference

// Variable is a value to save.
type Variable struct {
	Name      string
	Value     *tensor.Tensor
	Trainable bool
}

// Tree is the object graph that some paths spell out. Object 0 is its root.
type Tree struct {
	Objects []*Object

	byPath     map[string]int32
	byVariable map[*Variable]int32
	items      []bundle.Item
}

// NewTree arranges variables by their paths, such as "model/layers/0/kernel". One with several paths is saved once.
func NewTree(variables map[string]*Variable) (*Tree, error) {
	t := &Tree{Objects: []*Object{{}}, byPath: map[string]int32{"": 0}, byVariable: map[*Variable]int32{}}
	// A path sorts before those that it begins, so each is new when its turn comes.
	for _, path := range slices.Sorted(maps.Keys(variables)) {
		if slices.Contains(strings.Split(path, "/"), "") {
			return nil, status.Invalidf("the path %q has an empty part", path)
		}
		v := variables[path]
		if id, seen := t.byVariable[v]; seen {
			t.link(path, id)
			continue
		}
		id, key := t.Object(path), strings.ReplaceAll(path, ".", "..")+ValueSuffix
		t.Objects[id].Attributes = []*pb.TrackableObjectGraph_TrackableObject_SerializedTensor{
			{Name: valueAttribute, FullName: v.Name, CheckpointKey: key},
		}
		t.byVariable[v], t.items = id, append(t.items, bundle.Item{Name: key, Value: v.Value})
	}
	return t, nil
}

// Object returns the number of the object at a path, which it adds with its ancestors if need be.
func (t *Tree) Object(path string) int32 {
	id, found := t.byPath[path]
	if !found {
		id, t.Objects = int32(len(t.Objects)), append(t.Objects, new(Object))
		t.link(path, id)
	}
	return id
}

// AddChild adds an object that no path finds, so its name may be anything.
func (t *Tree) AddChild(parent int32, name string) int32 {
	id := int32(len(t.Objects))
	t.Objects = append(t.Objects, new(Object))
	t.Objects[parent].Children = append(t.Objects[parent].Children, &Edge{NodeId: id, LocalName: name})
	return id
}

func (t *Tree) link(path string, id int32) {
	slash := strings.LastIndexByte(path, '/')
	parent := t.Object(path[:max(slash, 0)])
	t.Objects[parent].Children = append(t.Objects[parent].Children, &Edge{NodeId: id, LocalName: path[slash+1:]})
	t.byPath[path] = id
}

// Locate returns the number of a variable's object and the key of its value.
func (t *Tree) Locate(v *Variable) (id int32, key string) {
	id = t.byVariable[v]
	return id, t.Objects[id].Attributes[0].CheckpointKey
}

// Items returns all that the checkpoint holds: the values and, last, the graph.
func (t *Tree) Items() ([]bundle.Item, error) {
	encoded, err := proto.Marshal(&pb.TrackableObjectGraph{Nodes: t.Objects})
	if err != nil {
		return nil, status.Invalidf("encoding the variables' names: %w", err)
	}
	return append(slices.Clip(t.items), bundle.Item{Name: graphKey, Value: tensor.Scalar(string(encoded))}), nil
}
