package binding

import (
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/runnel-ml/runnel/internal/graph"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// The loader drops what these fields lead to, so that only those who train pay for reading it.
const (
	metaGraphsField      = 2    // of SavedModel
	collectionsField     = 4    // of MetaGraphDef
	objectGraphField     = 7    // of MetaGraphDef
	keyField, valueField = 1, 2 // of a map's entry
	objectsField         = 1    // of SavedObjectGraph
	variableField        = 7    // of SavedObject
	trainableField       = 3    // of SavedVariable
	bytesListField       = 2    // of CollectionDef
	listValuesField      = 1    // of BytesList
	variableNameField    = 1    // of VariableDef
)

// frozenVariables returns the nodes of the variables that the model marks as not trainable.
// It finds no marks in a model that is stored as text.
func frozenVariables(file *savedmodel.File, meta *pb.MetaGraphDef) (map[string]bool, error) {
	if strings.HasSuffix(file.Path, ".pbtxt") {
		return nil, nil
	}
	content, err := vfs.ReadFile(vfs.System{}, file.Path, math.MaxInt32)
	graphs, index := fields(content, metaGraphsField), slices.Index(file.MetaGraphs, meta)
	if err != nil || index >= len(graphs) {
		return nil, err
	}
	frozen, encoded := map[string]bool{}, graphs[index]
	for _, node := range collected(encoded, "variables") {
		frozen[node] = true
	}
	for _, node := range collected(encoded, "trainable_variables") {
		frozen[node] = false
	}
	objects := fields(encoded, objectGraphField, objectsField)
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
	return frozen, nil
}

// collected returns the nodes of the variables in one of a TensorFlow 1 model's collections.
func collected(meta []byte, collection string) (nodes []string) {
	for _, entry := range fields(meta, collectionsField) {
		if keys := fields(entry, keyField); len(keys) != 1 || string(keys[0]) != collection {
			continue
		}
		for _, name := range fields(entry, valueField, bytesListField, listValuesField, variableNameField) {
			node, _ := graph.ParseName(string(name))
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// fields returns the contents of each field that a path of numbers leads to, up to any damage.
func fields(message []byte, path ...protowire.Number) (found [][]byte) {
	if len(path) == 0 {
		return [][]byte{message}
	}
	for {
		number, kind, tagSize := protowire.ConsumeTag(message)
		_, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return found
		}
		content := message[tagSize:size]
		if kind == protowire.BytesType {
			content, _ = protowire.ConsumeBytes(content)
		}
		if message = message[size:]; number == path[0] {
			found = append(found, fields(content, path[1:]...)...)
		}
	}
}
