package random

import (
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/ops/internal/philox"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// TensorFlow's numbers for algorithms. Its CPU kernels lack the other, ThreeFry.
const (
	algPhilox = 1
	algAuto   = 3
)

// stateLen is the int64s of a stored generator: the counter, then the key.
const stateLen = 3

func stateOps() []kernel.Op {
	return []kernel.Op{
		{Name: "StatelessRandomGetKeyCounter", Shape: keyCounterShape, Run: keyCounter},
		{Name: "StatelessRandomGetKeyCounterAlg", Shape: keyCounterShape, Run: keyCounter},
		{Name: "StatelessRandomGetAlg", Shape: kernel.ScalarOutputs, Run: algorithm},
		{Name: "RngReadAndSkip", Shape: skipShape, Run: skip},
		{Name: "RngSkip", Shape: skipShape, Run: skip},
	}
}

func unchecked(*kernel.Shapes, int) {}

func openNodeStream(c *kernel.Context, _ int, blocks uint64) (philox.Generator, error) {
	return philox.Reserve(c, blocks)
}

func checkSeed(s *kernel.Shapes, end int) { s.Want(end-1, 2) }

func openSeed(c *kernel.Context, end int, _ uint64) (philox.Generator, error) {
	return philox.FromSeed(c.In(end - 1))
}

func checkKey(s *kernel.Shapes, _ int) {
	s.Want(1, 1)
	if size := s.Rank(2, 1)[0]; size == 0 || size == 1 {
		s.Fail("the counter must have 2 elements or more, but has %d", size)
	}
	s.Scalars(3)
}

func openKey(c *kernel.Context, _ int, _ uint64) (philox.Generator, error) {
	counter := kernel.In[uint64](c, 2)
	return philox.Generator{Key: kernel.In[uint64](c, 1)[0], Low: counter[0], High: counter[1]}, checkAlgorithm(c.Int(3))
}

func checkAlgorithm(alg int) error {
	if alg != algPhilox && alg != algAuto {
		return status.Invalidf("algorithm %d is not supported; Philox is %d", alg, algPhilox)
	}
	return nil
}

func checkStored(s *kernel.Shapes, _ int) { s.Scalars(1) }

func openStored(c *kernel.Context, end int, blocks uint64) (philox.Generator, error) {
	if err := checkAlgorithm(c.Int(1)); err != nil {
		return philox.Generator{}, err
	}
	return openState(c, end, blocks)
}

// openState reads and advances the generator in the variable at input 0.
func openState(c *kernel.Context, _ int, blocks uint64) (g philox.Generator, err error) {
	v, err := kernel.Object[*kernel.Variable](c, 0)
	if err != nil {
		return g, err
	}
	err = kernel.Update(func(values []*tensor.Tensor) error {
		if t := values[0]; t.DType() != tensor.Int64 || t.Rank() != 1 || t.Len() < stateLen {
			return status.Invalidf("a generator's state must be a vector of %d int64s, but is %v%v", stateLen, t.DType(), t.Shape())
		}
		state := tensor.Raw[uint64](values[0])
		g = philox.Generator{Low: state[0], High: state[1], Key: state[2]}
		next := g.Skipped(blocks)
		state[0], state[1] = next.Low, next.High
		return nil
	}, v)
	return g, err
}

func keyCounterShape(s *kernel.Shapes) {
	kernel.ScalarOutputs(s)
	s.Want(0, 2)
	s.Set(0, 1)
	s.Set(1, 2)
}

func keyCounter(c *kernel.Context) error {
	g, err := philox.FromSeed(c.In(0))
	kernel.Out[uint64](c, 0)[0] = g.Key
	copy(kernel.Out[uint64](c, 1), []uint64{g.Low, g.High})
	if len(c.Outputs) > 2 {
		kernel.Out[int32](c, 2)[0] = algPhilox
	}
	return err
}

func algorithm(c *kernel.Context) error {
	kernel.Out[int32](c, 0)[0] = algPhilox
	return nil
}

func skipShape(s *kernel.Shapes) {
	s.Scalars(1, 2)
	if len(s.OutTypes) > 0 {
		s.Set(0, stateLen)
	}
}

func skip(c *kernel.Context) error {
	g, err := openStored(c, 0, tensor.Raw[uint64](c.In(2))[0]*blocksPerOutput)
	if len(c.Outputs) > 0 {
		copy(tensor.Raw[uint64](c.Out(0)), []uint64{g.Low, g.High, g.Key})
	}
	return err
}
