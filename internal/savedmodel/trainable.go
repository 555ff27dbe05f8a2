package savedmodel

import (
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
)

// More fields that package pb leaves undeclared.
const (
	bytesListField    = 2 // of CollectionDef
	listValuesField   = 1 // of BytesList
	variableNameField = 1 // of VariableDef
)

// FixedVariables returns the nodes of the variables that a model marks as not trainable.
// It finds no marks in a model that was not read whole, or that is stored as text.
func FixedVariables(meta *pb.MetaGraphDef, g *graph.Graph) map[string]bool {
	fixed := map[string]bool{}
	for _, node := range collectedVariables(meta, "variables") {
		fixed[node] = true
	}
	for _, node := range collectedVariables(meta, "trainable_variables") {
		fixed[node] = false
	}
	objects := pb.Undeclared(meta.GetObjectGraphDef()).All(nodesField)
	for node, id := range boundVariables(meta, g) {
		object := new(pb.SavedObject)
		if 0 <= id && int(id) < len(objects) && proto.Unmarshal(objects[id], object) == nil && object.GetVariable() != nil {
			fixed[node.Name] = !object.GetVariable().Trainable
		}
	}
	return fixed
}

// collectedVariables returns the nodes of the variables in one of a TensorFlow 1 model's collections.
func collectedVariables(meta *pb.MetaGraphDef, collection string) (nodes []string) {
	for _, variable := range pb.Undeclared(meta.GetCollectionDef()[collection]).Get(bytesListField).All(listValuesField) {
		node, _ := graph.ParseName(string(variable.Get(variableNameField)))
		nodes = append(nodes, node)
	}
	return nodes
}
