package savedmodel

import (
	"bytes"
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/pb"
)

// minShare is the fewest bytes of a model that are worth a goroutine of their own.
const minShare = 64 << 10

// decoder decodes a model's file within limits.
type decoder struct {
	bounds limits.Set
	whole  bool // keeps the fields that the schema lacks
}

func (d decoder) text(content []byte, root proto.Message) error {
	if err := d.bounds.CheckText(content); err != nil {
		return err
	}
	messages := bytes.Count(content, []byte("{")) + bytes.Count(content, []byte("<"))
	if err := limits.Reserve(len(content) + min(messages, len(content)/4)*footprint.Message); err != nil {
		return err
	}
	return prototext.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: d.bounds.Get(limits.Nesting), Resolver: anyTypes{}}.Unmarshal(content, root)
}

// binary is proto.Unmarshal with the nodes and functions, which are nearly
// all of a model and much of its start-up time, shared among the cores.
func (d decoder) binary(content []byte, root proto.Message) error {
	if err := reserveDecoded(content, root); err != nil {
		return err
	}
	options := &proto.UnmarshalOptions{Merge: true, DiscardUnknown: !d.whole, RecursionLimit: d.bounds.Get(limits.Nesting)}
	var pieces []piece
	if err := divide(piece{content, root, options}, &pieces); err != nil {
		return err
	}
	errs := make([]error, min(runtime.GOMAXPROCS(0), len(content)/minShare+1))
	var taken atomic.Int64
	work := func(worker int) {
		// From the back, where the functions are, so that small nodes even out the end.
		for errs[worker] == nil {
			i := len(pieces) - int(taken.Add(1))
			if i < 0 {
				return
			}
			errs[worker] = pieces[i].decode()
		}
	}
	var group sync.WaitGroup
	for worker := 1; worker < len(errs); worker++ {
		group.Go(func() { work(worker) })
	}
	work(0)
	group.Wait()
	return cmp.Or(errs...)
}

// piece is some encoded fields, and the message to which they belong.
type piece struct {
	encoded []byte
	into    proto.Message
	options *proto.UnmarshalOptions
}

func (p piece) decode() error { return p.options.Unmarshal(p.encoded, p.into) }

// divide decodes the messages round the nodes and functions, and leaves those in pieces.
func divide(p piece, pieces *[]piece) error {
	switch p.into.(type) {
	case *pb.NodeDef, *pb.FunctionDef:
		*pieces = append(*pieces, p)
		return nil
	}
	for rest := p.encoded; len(rest) > 0; {
		number, kind, size := protowire.ConsumeField(rest)
		if size < 0 {
			return protowire.ParseError(size)
		}
		field := rest[:size]
		rest = rest[size:]
		var inner proto.Message
		if kind == protowire.BytesType {
			inner = addChild(p.into, number)
		}
		var err error
		if inner == nil {
			err = piece{field, p.into, p.options}.decode()
		} else {
			_, _, tagSize := protowire.ConsumeTag(field)
			content, _ := protowire.ConsumeBytes(field[tagSize:])
			err = divide(piece{content, inner, p.options}, pieces)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addChild returns the message for a field that leads to nodes or functions, or else nil.
func addChild(parent proto.Message, field protowire.Number) proto.Message {
	switch m := parent.(type) {
	case *pb.SavedModel:
		if field == 2 {
			return appendNew(&m.MetaGraphs)
		}
	case *pb.MetaGraphDef:
		if field == 2 {
			m.GraphDef = cmp.Or(m.GraphDef, new(pb.GraphDef))
			return m.GraphDef
		}
	case *pb.GraphDef:
		switch field {
		case 1:
			return appendNew(&m.Node)
		case 2:
			m.Library = cmp.Or(m.Library, new(pb.FunctionDefLibrary))
			return m.Library
		}
	case *pb.FunctionDefLibrary:
		if field == 1 {
			return appendNew(&m.Function)
		}
	}
	return nil
}

func appendNew[T any](list *[]*T) *T {
	*list = append(*list, new(T))
	return (*list)[len(*list)-1]
}
