package pb_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	_ "github.com/runnel-ml/runnel/internal/pb"
	_ "github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/tftest"
)

// wireFacts maps each field and enum value, by its path, to all that decides its encoding.
type wireFacts map[string]string

func (w wireFacts) add(scope string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	withoutPackage := strings.NewReplacer(".runnel.wire.", "", ".tensorflow.core.", "", ".tensorflow.eager.", "", ".tensorflow.distributed_runtime.", "", ".tensorflow.", "")
	for _, enum := range enums {
		for _, value := range enum.Value {
			w[scope+enum.GetName()+"."+value.GetName()] = fmt.Sprint(value.GetNumber())
		}
	}
	for _, message := range messages {
		inner := scope + message.GetName() + "."
		for _, field := range message.Field {
			if field.GetTypeName() == ".tensorflow.error.Code" { // an int32 on the wire, and in our schemas
				field.Type, field.TypeName = descriptorpb.FieldDescriptorProto_TYPE_INT32.Enum(), nil
			}
			w[inner+field.GetName()] = fmt.Sprintf("%v %v %s = %d, in a oneof: %v",
				field.GetLabel(), field.GetType(), withoutPackage.Replace(field.GetTypeName()), field.GetNumber(), field.OneofIndex != nil)
		}
		w.add(inner, message.NestedType, message.EnumType)
	}
}

func TestSchemasMatchTensorFlows(t *testing.T) {
	ours, theirs := wireFacts{}, wireFacts{}
	protoregistry.GlobalFiles.RangeFilesByPackage("runnel.wire", func(descriptor protoreflect.FileDescriptor) bool {
		file := protodesc.ToFileDescriptorProto(descriptor)
		ours.add("", file.MessageType, file.EnumType)
		return true
	})
	if ours["NodeDef.op"] == "" || ours["ServerDef.cluster"] == "" {
		t.Fatal("the schemas are not registered")
	}
	names := map[string]bool{}
	for path := range ours {
		name, _, _ := strings.Cut(path, ".")
		names[name] = true
	}
	files := new(descriptorpb.FileDescriptorSet)
	if err := proto.Unmarshal(tftest.Run(t, "testdata/descriptors.py", slices.Collect(maps.Keys(names))...), files); err != nil {
		t.Fatal(err)
	}
	for _, file := range files.File {
		theirs.add("", file.MessageType, file.EnumType)
	}
	// This message has a name of its own here.
	inTensorFlow := strings.NewReplacer("OpDef.HandleData", "ResourceHandleProto.DtypeAndShape").Replace
	for path, fact := range ours {
		if path, fact = inTensorFlow(path), inTensorFlow(fact); theirs[path] != fact {
			t.Errorf("%s is %q, but in TensorFlow %q", path, fact, theirs[path])
		}
	}
}
