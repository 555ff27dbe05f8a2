package grpcapi

import (
	"cmp"
	"io"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// incoming is a request that its handler decodes. So it is charged first, damage to it is
// the client's error, and its large tensors are copied once, into aligned memory that is used again.
type incoming struct {
	frames  rpc.Frames
	account quota.Account
	buffers []*tensor.Buffer
}

// bulkBytes is the size from which it pays to read a tensor apart from its message.
const bulkBytes = 16 << 10

var buffers = sync.Pool{New: func() any { return new(tensor.Buffer) }}

// release ends the life of the decoded request.
func (in *incoming) release() {
	const maxKept = 16 << 20
	in.frames.Free()
	in.account.Close()
	for _, buffer := range in.buffers {
		if buffer.Size() <= maxKept {
			buffers.Put(buffer)
		}
	}
}

func (in *incoming) decode(request proto.Message) error {
	defer in.frames.Free()
	if err := cmp.Or(in.frames.Refused(), in.account.Take(in.frames.Len()+quota.Overhead)); err != nil {
		return err
	}
	if predict, ok := request.(*servingpb.PredictRequest); ok && in.frames.Len() >= bulkBytes {
		return in.decodePredict(predict, bulkBytes)
	}
	return in.frames.Unmarshal(request, in.chargeDecoded)
}

func (in *incoming) chargeDecoded(size int) error {
	const widestPacked = 8 // an int64 that one byte encodes
	if limit := in.account.Budget.Each; size < 0 || size/widestPacked > max(limit, bulkBytes) {
		return quota.TooLarge("its decoded form", limit)
	}
	return in.account.Take(size)
}

// Field numbers on the way from a PredictRequest to a tensor's bytes.
const (
	inputsField  protowire.Number = 2
	keyField     protowire.Number = 1
	valueField   protowire.Number = 2
	contentField protowire.Number = 4
)

// decodePredict reads the contents of inputs of at least bulk bytes apart from the rest.
func (in *incoming) decodePredict(request *servingpb.PredictRequest, bulk int) error {
	r := in.frames.Reader()
	defer r.Close()
	var inputs []byte // without those contents
	contents := map[string][]byte{}
	others, err := rpc.Extract(r, r.Remaining(), []protowire.Number{inputsField}, func(r *mem.Reader, size int) (err error) {
		var entry, content []byte
		if size < bulk {
			entry = make([]byte, size)
			_, err = io.ReadFull(r, entry)
		} else {
			entry, err = rpc.Extract(r, size, []protowire.Number{valueField, contentField}, func(r *mem.Reader, size int) error {
				content = in.room(size)
				_, err := io.ReadFull(r, content)
				return err
			})
		}
		if key := keyOf(entry); content != nil {
			contents[string(key)] = content
		} else {
			delete(contents, string(key)) // the last entry for a key prevails
		}
		inputs = protowire.AppendBytes(protowire.AppendTag(inputs, inputsField, protowire.BytesType), entry)
		return err
	})
	if err != nil {
		return footprint.Damaged(request, err)
	}
	if err := footprint.Unmarshal(append(inputs, others...), request, in.chargeDecoded); err != nil {
		return err
	}
	for key, content := range contents {
		request.Inputs[key].TensorContent = content
	}
	return nil
}

func (in *incoming) room(size int) []byte {
	if size < bulkBytes {
		return make([]byte, size)
	}
	var room tensor.Tensor
	buffer := buffers.Get().(*tensor.Buffer)
	buffer.Lend(&room, tensor.Uint8, tensor.Shape{size})
	in.buffers = append(in.buffers, buffer)
	return room.Bytes()
}

// keyOf returns the key of a map's entry. It stops at damage, which decoding will report.
func keyOf(entry []byte) (key []byte) {
	for len(entry) > 0 {
		field, kind, size := protowire.ConsumeField(entry)
		if size < 0 {
			break
		}
		if field == keyField && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(entry)
			key, _ = protowire.ConsumeBytes(entry[tagSize:])
		}
		entry = entry[size:]
	}
	return key
}
