package grad

import "strings"

// stopRules lists the ops through which no gradient flows though their types would allow one.
// Ops on shapes, comparisons, and ops on integers or strings stop gradients by their types.
func stopRules(t table) {
	for _, ops := range []string{
		// By design.
		"StopGradient ZerosLike OnesLike Range LinSpace RaggedRange",
		// Constant between steps.
		"Floor Ceil Round Rint FloorDiv TruncateDiv",
		// Samples that are not reparameterized.
		`ParameterizedTruncatedNormal RandomPoisson RandomPoissonV2 RandomShuffle StatelessRandomBinomial StatelessRandomPoisson
		StatefulRandomBinomial StatefulStandardNormal StatefulStandardNormalV2 StatefulTruncatedNormal StatefulUniform
		StatefulUniformFullInt StatefulUniformInt RandomUniform RandomStandardNormal TruncatedNormal StatelessRandomUniform
		StatelessRandomUniformV2 StatelessRandomNormal StatelessRandomNormalV2 StatelessTruncatedNormal StatelessTruncatedNormalV2`,
		// Searches and decoders.
		`CTCBeamSearchDecoder CTCGreedyDecoder SampleDistortedBoundingBox SampleDistortedBoundingBoxV2
		StatelessSampleDistortedBoundingBox DrawBoundingBoxes DrawBoundingBoxesV2 EditDistance`,
		// State other than the reading of a variable.
		`Assign AssignAdd AssignSub ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax
		ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax MutexLock
		LookupTableFind LookupTableFindV2 LookupTableExport LookupTableExportV2
		QueueDequeueV2 QueueDequeueManyV2 QueueDequeueUpToV2 StackPush StackPushV2 StackPopV2`,
	} {
		for op := range strings.FieldsSeq(ops) {
			t[op] = stop
		}
	}
}
