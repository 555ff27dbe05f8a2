package cpu

// scoreFloats bounds a block of scores, which should stay in the nearest cache.
const scoreFloats = 6 << 10

// Heads is a matrix for each batch entry and attention head. A row's elements are
// adjacent, and a stride of zero repeats the data along its axis.
type Heads struct {
	Data                               []float32
	BatchStride, HeadStride, RowStride int
}

// AttentionSpec gives the sizes of an attention.
type AttentionSpec struct {
	Batch, Heads      int
	Queries, Keys     int // rows of q and out; rows of k and v
	Depth, ValueDepth int // columns of q and k; columns of v and out
	Scale             float32
}

func (h Heads) check(s AttentionSpec, rows, cols int) Heads {
	size := extent(s.Batch, h.BatchStride, extent(s.Heads, h.HeadStride, extent(rows, h.RowStride, cols)))
	need(h.Data, size)
	if size == 0 {
		return Heads{}
	}
	return h
}

// Attention sets out to softmax(Scale·q·kᵀ + mask)·v for each batch entry and head.
// The mask is Queries×Keys, or has nil Data.
func Attention(t *Team, s AttentionSpec, q, k, v, mask, out Heads) {
	q, k = q.check(s, s.Queries, s.Depth), k.check(s, s.Keys, s.Depth)
	v, out = v.check(s, s.Keys, s.ValueDepth), out.check(s, s.Queries, s.ValueDepth)
	if mask.Data != nil {
		mask = mask.check(s, s.Queries, s.Keys)
	}
	if out.Data == nil {
		return
	}
	t = t.acquire()
	defer t.release()
	j := &t.jobs.attention
	*j = attentionJob{isa: active, AttentionSpec: s, q: q, k: k, v: v, mask: mask, out: out, serial: jobSerial.Add(1)}
	j.blocks = ceilDiv(s.Queries, roundUp(max(4*tileRows, scoreFloats/max(s.Keys, 1)), tileRows))
	threads := t.kernelWidth(j.cycles(s.Batch, s.Heads, s.Queries, s.Keys, s.Depth+s.ValueDepth+32))
	t.run(j, s.Batch*s.Heads*j.blocks, threads)
	*j = attentionJob{}
}

// An attentionJob has an item for each head and block of queries. A thread keeps a
// head's packed keys and values for as long as it stays on that head.
type attentionJob struct {
	*isa
	AttentionSpec
	q, k, v, mask, out Heads
	blocks             int
	serial             uint64
}

// rowsOf returns a head's matrix from the given row on.
func (j *attentionJob) rowsOf(h Heads, head, row int) []float32 {
	return from(h.Data, head/j.Heads*h.BatchStride+head%j.Heads*h.HeadStride+row*h.RowStride)
}

func (j *attentionJob) do(item int, s *scratch) {
	head := item / j.blocks
	lo, hi := spread(j.Queries, tileRows, j.blocks, item%j.blocks)
	keys, values := j.packHead(s, head)
	stride := roundUp(j.Keys, j.lanes)
	scores := s.a.get((hi - lo) * stride)
	if j.Keys > 0 {
		j.multiply(s, hi-lo, j.rowsOf(j.q, head, lo), j.q.RowStride, keys, scores, stride, Epilogue{})
		args := newMapArgs(scores, stride, scores, stride, hi-lo, j.Keys)
		if j.mask.Data != nil {
			args.b, args.bStride = &j.rowsOf(j.mask, head, lo)[0], j.mask.RowStride
			j.mapRows(mapBinary+int(OpAdd), &args)
		}
		j.softmax(&args)
	}
	j.multiply(s, hi-lo, scores, stride, values, j.rowsOf(j.out, head, lo), j.out.RowStride, Epilogue{})
}

// packHead returns Scale·kᵀ and v.
func (j *attentionJob) packHead(s *scratch, head int) (keys, values panels) {
	size := j.Depth * roundUp(j.Keys, j.lanes)
	data := s.kept.get(size + j.Keys*roundUp(j.ValueDepth, j.lanes))
	keys, values = panels{data: data[:size], k: j.Depth, n: j.Keys}, panels{data: data[size:], k: j.Keys, n: j.ValueDepth}
	if key := (keptKey{j.serial, head}); s.keptKey != key && j.Keys > 0 {
		s.keptKey = key
		if size > 0 {
			j.pack(keys, 0, j.Depth, Operand{Data: j.rowsOf(j.k, head, 0), Stride: j.k.RowStride, Transposed: true}, nil)
			BinaryScalar(OpMul, keys.data, keys.data, j.Scale)
		}
		j.pack(values, 0, j.Keys, Operand{Data: j.rowsOf(j.v, head, 0), Stride: j.v.RowStride}, nil)
	}
	return keys, values
}
