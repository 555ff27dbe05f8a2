package oplist

import (
	"errors"
	"slices"
	"testing"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

func TestKernelsFollowTheRegistry(t *testing.T) {
	registry := kernel.NewRegistry()
	registry.Add(kernel.Op{Name: "NoOp"})
	registry.AddFor(tensor.Int32, kernel.Op{Name: "Neg"})
	registry.AddFor(tensor.String, kernel.Op{Name: "Neg"}) // which the signature forbids
	list := Kernels(registry, "Abs", "Neg", "NoOp").Kernel
	if len(list) != 2 || list[1].Op != "NoOp" || len(list[1].Constraint) != 0 ||
		!slices.Equal(list[0].Constraint[0].AllowedValues.GetList().Type, []pb.DataType{pb.DataType(tensor.Int32)}) {
		t.Errorf("got %v", list)
	}
}

func TestAPIDefs(t *testing.T) {
	defs := NewAPIDefs(All())
	for text, want := range map[string]status.Code{
		`op { graph_op_name: "NoSuchOp" }`:                     status.OK,
		`op { graph_op_name: "Sub" in_arg { name: "w" } }`:     status.FailedPrecondition,
		`op { graph_op_name: "Sub" attr { name: "w" } }`:       status.FailedPrecondition,
		`op { graph_op_name: "Sub" arg_order: ["x", "x"] }`:    status.FailedPrecondition,
		`op { graph_op_name: "Sub" description: <<END` + "\nx": status.InvalidArgument,
	} {
		if got := status.CodeOf(defs.Put(text)); got != want {
			t.Errorf("%s gave %v, want %v", text, got, want)
		}
	}
	err := defs.Put("op {\n graph_op_name: \"Sub\"\n endpoint { name: \"Minus\" }\n in_arg { name: \"x\" rename_to: \"left\" }\n" +
		" description: <<END\n`Sub` takes \"y\"\nfrom `x`.\nEND\n description_suffix: \"Done.\"\n}")
	if err != nil {
		t.Fatal(err)
	}
	def, err := defs.Get("Sub")
	if want := "`Minus` takes \"y\"\nfrom `left`.\nDone."; err != nil || def.Description != want {
		t.Errorf("got %q and %v, want %q", def.GetDescription(), err, want)
	}
	if err := defs.Put(""); !errors.Is(err, status.FailedPrecondition) {
		t.Errorf("Put after Get gave %v", err)
	}
}
