package main

// #include "kernel.h"
import "C"

import (
	"github.com/runnel-ml/runnel/internal/ops/list"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// variantInput returns an input that must be one variant.
func (k *computation) variantInput(i C.int) *tensor.Tensor {
	t := at(k.Inputs, i, "input")
	if t.DType() != tensor.Variant || t.Rank() != 0 {
		failf("input %d must be one variant, but is %v%v", int(i), t.DType(), t.Shape())
	}
	return t
}

// filled returns a tensor like model, which the plugin fills and deletes.
func (k *computation) filled(model *tensor.Tensor, fill func(out *C.TF_Tensor)) (*tensor.Tensor, error) {
	out := k.allocate(model.DType(), model.Shape())
	defer C.TF_DeleteTensor(out)
	k.outside(func() { fill(share(out)) })
	return keep(out), k.failure
}

//export TF_AddNVariant
func TF_AddNVariant(p *C.TF_OpKernelContext, add C.rn_binary_function, s *C.TF_Status) {
	defer guard(s)
	essential(p, func(k *computation) {
		if add == nil {
			failf("the function that adds is NULL")
		}
		sum := k.variantInput(0)
		for i := C.int(1); int(i) < len(k.Inputs); i++ {
			sum = must(list.AddWith(k.Walk(), sum, k.variantInput(i), func(a, b *tensor.Tensor) (*tensor.Tensor, error) {
				return k.filled(a, func(out *C.TF_Tensor) { C.rn_kernel_binary(add, p, export(a), export(b), out) })
			}))
		}
		k.give(0, sum)
	})
}

//export TF_ZerosLikeVariant
func TF_ZerosLikeVariant(p *C.TF_OpKernelContext, zero C.rn_unary_function, s *C.TF_Status) {
	defer guard(s)
	essential(p, func(k *computation) {
		if zero == nil {
			failf("the function that makes zeros is NULL")
		}
		k.give(0, must(list.Map(k.Walk(), k.variantInput(0), func(t *tensor.Tensor) (*tensor.Tensor, error) {
			return k.filled(t, func(out *C.TF_Tensor) { C.rn_kernel_unary(zero, p, export(t), out) })
		})))
	})
}
