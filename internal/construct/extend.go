package construct

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/runnel-ml/runnel/internal/pb"
)

// Extend imports a GraphDef whose nodes may name, as inputs, those that the graph has already.
func (g *Graph) Extend(def *pb.GraphDef) error {
	options := ImportOptions{InputMap: map[Endpoint]Output{}, IgnoreColocation: true, Lazy: true}
	for _, node := range def.GetNode() {
		for _, input := range node.GetInput() {
			end := parseInput(input)
			if source := g.Node(end.Node); source != nil {
				options.InputMap[end] = source.Output(end.Index)
			}
		}
	}
	_, err := g.Import(def, options)
	return err
}

// SetFullType gives the node an encoded FullTypeDef, which is exported with it and means nothing to Runnel.
func (n *Node) SetFullType(encoded []byte) error {
	const experimentalType = 7
	return n.edit(func(r *revision) error {
		var fields []byte
		for rest := []byte(r.def.ProtoReflect().GetUnknown()); len(rest) > 0; {
			number, _, size := protowire.ConsumeField(rest)
			if size < 0 {
				return protowire.ParseError(size)
			}
			if number != experimentalType {
				fields = append(fields, rest[:size]...)
			}
			rest = rest[size:]
		}
		fields = protowire.AppendTag(fields, experimentalType, protowire.BytesType)
		r.def.ProtoReflect().SetUnknown(protowire.AppendBytes(fields, encoded))
		return nil
	})
}

// Over reports whether the run has taken its last step, or has failed.
func (p *PartialRun) Over() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.over
}
