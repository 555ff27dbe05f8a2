package savedmodel

import (
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/checkpoint"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const signaturesPath = "signatures"

// The fields that package pb leaves undeclared, so that loading skips them.
const (
	nodesField           = 1 // of SavedObjectGraph
	inputSignatureField  = 3 // of SavedConcreteFunction
	outputSignatureField = 4
)

func (e *exporter) attach(parent proto.Message, field protowire.Number, child proto.Message) {
	message := parent.ProtoReflect()
	message.SetUnknown(protowire.AppendBytes(protowire.AppendTag(message.GetUnknown(), field, protowire.BytesType), e.encode(child)))
}

// addConcreteFunction adds the object that Python calls for a signature.
func (e *exporter) addConcreteFunction(s Signature) {
	bare, concrete := &pb.SavedBareConcreteFunction{ConcreteFunctionName: s.Def.Signature.Name}, new(pb.SavedConcreteFunction)
	var shapes []tensor.Partial
	for _, port := range s.Inputs {
		bare.ArgumentKeywords, shapes = append(bare.ArgumentKeywords, port.Name), append(shapes, port.Shape)
	}
	if len(s.Inputs) == 1 {
		bare.AllowedPositionalArguments = 1
	}
	for _, v := range s.Variables {
		id, _ := e.tree.Locate(v)
		concrete.BoundInputs, shapes = append(concrete.BoundInputs, id), append(shapes, tensor.Ranked())
	}
	attrs, err := opdef.Values{"_input_shapes": shapes}.Encode()
	e.fail(err)
	s.Def.Attr = attrs
	e.attach(concrete, inputSignatureField, tuple(tuple(), dictionary(s.Inputs)))
	e.attach(concrete, outputSignatureField, dictionary(s.Outputs))
	e.meta.ObjectGraphDef.ConcreteFunctions[bare.ConcreteFunctionName] = concrete

	id := e.tree.AddChild(e.tree.Object(signaturesPath), s.Key)
	e.kinds[id] = &pb.SavedObject{Kind: &pb.SavedObject_BareConcreteFunction{BareConcreteFunction: bare}}
}

func tuple(values ...*pb.StructuredValue) *pb.StructuredValue {
	return &pb.StructuredValue{Kind: &pb.StructuredValue_TupleValue{TupleValue: &pb.TupleValue{Values: values}}}
}

func dictionary(ports []Port) *pb.StructuredValue {
	fields := map[string]*pb.StructuredValue{}
	for _, port := range ports {
		spec := &pb.TensorSpecProto{Name: port.Name, Dtype: pb.DataType(port.DType), Shape: port.Shape.Proto()}
		fields[port.Name] = &pb.StructuredValue{Kind: &pb.StructuredValue_TensorSpecValue{TensorSpecValue: spec}}
	}
	return &pb.StructuredValue{Kind: &pb.StructuredValue_DictValue{DictValue: &pb.DictValue{Fields: fields}}}
}

// addObjects gives the model the checkpoint's objects, under the same numbers.
func (e *exporter) addObjects() {
	signatures := e.tree.Object(signaturesPath)
	for i, object := range e.tree.Objects {
		saved, class := e.kinds[int32(i)], "_generic_user_object"
		if int32(i) == signatures {
			class = "signature_map"
		} else if i > 0 && isList(object) {
			class = "trackable_list_wrapper"
		}
		if saved == nil {
			user := &pb.SavedUserObject{Identifier: class, Version: &pb.VersionDef{Producer: 1, MinConsumer: 1}}
			saved = &pb.SavedObject{Kind: &pb.SavedObject_UserObject{UserObject: user}}
		}
		saved.Children = object.Children
		e.attach(e.meta.ObjectGraphDef, nodesField, saved)
	}
}

// isList reports whether an object's children are numbered from zero with no gap.
func isList(object *checkpoint.Object) bool {
	for _, child := range object.Children {
		i, err := strconv.Atoi(child.LocalName)
		if err != nil || i < 0 || i >= len(object.Children) || strconv.Itoa(i) != child.LocalName {
			return false
		}
	}
	return true
}
