package grad

import (
	"slices"
	"strings"
)

// The inputs of BlockLSTM. Its gradient takes them, then its outputs, then two gradients.
const (
	lstmLength = iota
	lstmX
	lstmFirstCell
	lstmFirstHidden
	lstmWeights
	lstmPeepInput
	lstmPeepForget
	lstmPeepOutput
	lstmBias
	lstmInputs
)

// The outputs of BlockLSTM, each with a row per step.
const (
	lstmInput = iota
	lstmCell
	lstmForget
	lstmOutput
	lstmCandidate
	lstmSquashed
	lstmHidden
	lstmOutputs
)

func recurrentRules(t table) {
	for _, version := range []string{"", "V2"} {
		fused := "BlockLSTMGrad" + version
		t.define("BlockLSTM"+version, everything, func(c *call) {
			trace := results{c.emitter, c.Outputs}.all(lstmOutputs)
			if c.flowsInto(lstmInput, lstmForget, lstmOutput, lstmCandidate, lstmSquashed) {
				c.set(lstmX, unrollLSTMGradient(c, c.ins(), trace, c.ups())...)
				return
			}
			operands := append(slices.Concat(c.ins(), trace), c.upOrZeros(lstmCell), c.upOrZeros(lstmHidden))
			c.set(lstmX, c.run(fused, c.attrsFor(fused), operands...).all(lstmInputs-lstmX)...)
		})
		t.restate(fused, func(c *call, in []val) []val {
			trace, given := in[lstmInputs:][:lstmOutputs], in[lstmInputs+lstmOutputs:]
			ups := slices.Repeat([]val{given[0].zerosLike()}, lstmOutputs)
			ups[lstmCell], ups[lstmHidden] = given[0], given[1]
			return unrollLSTMGradient(c, in, trace, ups)
		})
	}
}

// unrollLSTMGradient is BlockLSTMGrad in ordinary ops, with a gradient for each of the outputs.
// Like it, it takes no notice of clipping.
func unrollLSTMGradient(c *call, in, trace, ups []val) []val {
	steps := in[lstmX].knownDim(0)
	if steps <= 0 {
		c.unsupported("through its gates or beyond the first order, unless the number of steps is known")
		return nil
	}
	// before shifts the states by a step, so that each lines up with the step that reads it.
	before := func(first, states val) val { return c.concat(0, first.expand(0), states.span(0, -1)) }
	oldCells, oldHiddens := before(in[lstmFirstCell], trace[lstmCell]), before(in[lstmFirstHidden], trace[lstmHidden])
	peep := func(g val, weights int) val {
		if !c.flag("use_peephole") {
			return c.wrap(nil)
		}
		return g.mul(in[weights])
	}
	depth := in[lstmX].dim(2)
	recurrent := in[lstmWeights].between(depth, c.int(end))
	dCell, dHidden := in[lstmFirstCell].zerosLike(), in[lstmFirstHidden].zerosLike()
	candidate, forget := 1, 2 // among the four gates
	if strings.HasSuffix(c.Node.Op, "V2") {
		candidate, forget = 2, 1
	}
	dGates := make([]val, steps)
	for step := steps - 1; step >= 0; step-- {
		running := c.int(step).castLike(in[lstmLength]).less(in[lstmLength])
		value := func(i int) val { return trace[i].at(step) }
		up := func(i int) val { return ups[i].at(step).onlyWhere(running) }
		back := func(op string, i int, g val) val { return value(i).apply(op, g.add(up(i))) }
		var gates [4]val
		dHidden = dHidden.add(up(lstmHidden))
		gates[3] = back("SigmoidGrad", lstmOutput, dHidden.mul(value(lstmSquashed)))
		dCell = c.addN(dCell, up(lstmCell), back("TanhGrad", lstmSquashed, dHidden.mul(value(lstmOutput))), peep(gates[3], lstmPeepOutput))
		gates[0] = back("SigmoidGrad", lstmInput, dCell.mul(value(lstmCandidate)))
		gates[candidate] = back("TanhGrad", lstmCandidate, dCell.mul(value(lstmInput)))
		gates[forget] = back("SigmoidGrad", lstmForget, dCell.mul(oldCells.at(step)))
		dCell = c.addN(dCell.mul(value(lstmForget)), peep(gates[0], lstmPeepInput), peep(gates[forget], lstmPeepForget))
		dGates[step] = c.concat(1, gates[:]...)
		dHidden = dGates[step].dotH(recurrent)
	}
	all, overSteps := c.pack(0, dGates...), c.vector(0, 1)
	byGate := all.split(2, 4)
	dPeep := func(weights, gate int, cells val) val {
		if !c.flag("use_peephole") {
			return in[weights].zerosLike()
		}
		return byGate[gate].mul(cells).sum(overSteps)
	}
	return []val{
		all.dotH(in[lstmWeights].between(c.int(0), depth)), dCell, dHidden,
		c.einsum("tbi,tbg->ig", c.concat(2, in[lstmX], oldHiddens), all),
		dPeep(lstmPeepInput, 0, oldCells), dPeep(lstmPeepForget, forget, oldCells), dPeep(lstmPeepOutput, 3, trace[lstmCell]),
		all.sum(overSteps),
	}
}
