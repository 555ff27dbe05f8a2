package math_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	ops "github.com/runnel-ml/runnel/internal/ops/math"
	"github.com/runnel-ml/runnel/internal/optest"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// byDefinition evaluates an equation without an ellipsis, term by term.
func byDefinition(equation string, sizes map[rune]int) (inputs ts, output *tensor.Tensor) {
	terms := strings.Split(strings.Replace(equation, "->", ",", 1), ",")
	var labels string
	var all tensor.Shape
	for _, term := range terms {
		var dims []int
		for _, label := range term {
			if dims = append(dims, sizes[label]); !strings.ContainsRune(labels, label) {
				labels, all = labels+string(label), append(all, sizes[label])
			}
		}
		inputs = append(inputs, pattern(dims...))
	}
	inputs, output = inputs[:len(terms)-1], inputs[len(terms)-1]
	clear(output.Bytes())
	var own []int
	coordinates(all, func(_ int, index []int) {
		pick := func(t *tensor.Tensor, term string) *float32 {
			own = own[:0]
			for _, label := range term {
				own = append(own, index[strings.IndexRune(labels, label)])
			}
			return element(t, own)
		}
		product := float32(1)
		for i, input := range inputs {
			product *= *pick(input, terms[i])
		}
		*pick(output, terms[len(inputs)]) += product
	})
	return inputs, output
}

func checkEinsum(h *optest.Harness, equation string, sizes map[rune]int) {
	inputs, want := byDefinition(equation, sizes)
	h.Check(gives("Einsum", attrs{"equation": equation}, append(inputs, want)...))
}

func TestEinsumOfAttention(t *testing.T) {
	h := optest.New(t, ops.Register)
	for _, equation := range []string{"abc,cde->abde", "aecd,abcd->acbe", "acbe,aecd->abcd", "abcd,cde->abe"} {
		checkEinsum(h, equation, map[rune]int{'a': 3, 'b': 17, 'c': 8, 'd': 16, 'e': 33})
	}
}

func TestEinsumOfRandomEquations(t *testing.T) {
	h, random := optest.New(t, ops.Register), rand.New(rand.NewPCG(1, 2))
	term := func(labels string) string {
		picked := make([]byte, min(random.IntN(5), len(labels)))
		for i := range picked {
			picked[i] = labels[random.IntN(len(labels))]
		}
		return string(picked)
	}
	for i := range 3000 {
		sizes := map[rune]int{}
		for _, label := range "abcde" {
			sizes[label] = 1 + random.IntN(4)
		}
		inputs := term("abcde")
		if i%5 != 0 {
			inputs += "," + term("abcde")
		}
		checkEinsum(h, inputs+"->"+term(strings.ReplaceAll(inputs, ",", "")), sizes)
	}
}

func TestProducts(t *testing.T) {
	a, b := i32(1, 2, 3, 4).Reshape(2, 2), i32(5, 6).Reshape(2, 1)
	equation := func(text string) attrs { return attrs{"equation": text} }
	h := optest.New(t, ops.Register)
	h.Check(
		gives("MatMul", nil, a, b, i32(17, 39).Reshape(2, 1)), gives("MatMul", attrs{"transpose_a": true}, a, b, i32(23, 34).Reshape(2, 1)),
		gives("MatMul", nil, pattern(1, 0), pattern(0, 2), f32(0, 0).Reshape(1, 2)), refuses("MatMul", nil, b, a),
		gives("BatchMatMul", attrs{"adj_y": true}, c128(1i).Reshape(1, 1, 1), c128(1i).Reshape(1, 1, 1), c128(1).Reshape(1, 1, 1)),
		refuses("BatchMatMul", nil, pattern(1, 2, 2), pattern(3, 2, 2)),
		gives("BatchMatMulV3", attrs{"Tout": tensor.Int32}, tensor.Of([]int8{-100}, 1, 1), tensor.Of([]uint8{200}, 1, 1), i32(-20000).Reshape(1, 1)),
		gives("SparseMatMul", nil, tensor.Of([]tensor.BHalf{tensor.ToBHalf(2)}, 1, 1), f32(3).Reshape(1, 1), f32(6).Reshape(1, 1)),
		gives("Einsum", equation("ij,jk->ik"), pattern(1, 0), pattern(0, 2), f32(0, 0).Reshape(1, 2)),
		refuses("Einsum", equation("ij,jk->ik"), b, a), refuses("Einsum", equation("ij->k"), a), refuses("Einsum", equation("...j->j"), a))

	inputs, want := byDefinition("aij,bjk->abik", map[rune]int{'a': 2, 'b': 3, 'i': 4, 'j': 5, 'k': 6})
	x := inputs[0].Reshape(2, 1, 4, 5)
	h.Check(gives("BatchMatMulV2", nil, x, inputs[1], want), gives("Einsum", equation("...ij,...jk->...ik"), x, inputs[1], want))
}
