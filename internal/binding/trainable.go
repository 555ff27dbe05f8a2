package binding

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
)

// The schemas leave these fields out, so that only those who train pay for parsing them.
const (
	objectsField      = 1 // of SavedObjectGraph
	variableField     = 7 // of SavedObject
	trainableField    = 3 // of SavedVariable
	bytesListField    = 2 // of CollectionDef
	listValuesField   = 1 // of BytesList
	variableNameField = 1 // of VariableDef
)

// frozenVariables returns the nodes of the variables that the model marks as not trainable.
func frozenVariables(meta *pb.MetaGraphDef) map[string]bool {
	frozen := map[string]bool{}
	for _, node := range collected(meta, "variables") {
		frozen[node] = true
	}
	for _, node := range collected(meta, "trainable_variables") {
		frozen[node] = false
	}
	objects := fields(encoded(meta.GetObjectGraphDef()), objectsField)
	for _, call := range meta.GetGraphDef().GetNode() {
		bound := meta.GetObjectGraphDef().GetConcreteFunctions()[call.GetAttr()["f"].GetFunc().GetName()].GetBoundInputs()
		inputs := slices.DeleteFunc(slices.Clone(call.GetInput()), func(name string) bool { return strings.HasPrefix(name, "^") })
		for i, id := range bound { // the objects behind a call's last inputs
			if id < 0 || int(id) >= len(objects) || len(bound) > len(inputs) {
				continue
			}
			for _, variable := range fields(objects[id], variableField) {
				node, _ := graph.ParseName(inputs[len(inputs)-len(bound)+i])
				frozen[node] = !slices.ContainsFunc(fields(variable, trainableField), func(flag []byte) bool { return len(flag) > 0 && flag[0] != 0 })
			}
		}
	}
	return frozen
}

// collected returns the nodes of the variables in one of a TensorFlow 1 model's collections.
func collected(meta *pb.MetaGraphDef, collection string) (nodes []string) {
	for _, list := range fields(encoded(meta.GetCollectionDef()[collection]), bytesListField) {
		for _, variable := range fields(list, listValuesField) {
			for _, name := range fields(variable, variableNameField) {
				node, _ := graph.ParseName(string(name))
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

func encoded(message proto.Message) []byte {
	wire, _ := proto.Marshal(message) // what was decoded can be encoded
	return wire
}

// fields returns the contents of each field with a number, up to any damage.
func fields(message []byte, number protowire.Number) (found [][]byte) {
	for {
		got, kind, tagSize := protowire.ConsumeTag(message)
		_, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return found
		}
		content := message[tagSize:size]
		if kind == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(content)
		}
		if message = message[size:]; got == number {
			found = append(found, content)
		}
	}
}
