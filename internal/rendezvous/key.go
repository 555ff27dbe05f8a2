package rendezvous

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/format/murmur"
	"github.com/runnel-ml/runnel/internal/opdef"
	"github.com/runnel-ml/runnel/internal/status"
)

// Key names one tensor of a step on its way between two devices.
type Key struct {
	// Source and Target are full device names.
	Source, Target string
	// Incarnation is that of the source.
	Incarnation uint64
	Name        string
	Position
}

// Position is one iteration of one run of a v1 loop. The zero value lies outside all loops.
type Position struct {
	Frame     uint64
	Iteration int64
}

// Enter returns the frame of the named loop when it is entered from p. Every task must get the same number.
func (p Position) Enter(loop string) uint64 {
	return combine(p.Frame, combine(uint64(p.Iteration), murmur.Sum64([]byte(loop))))
}

func combine(a, b uint64) uint64 { return a ^ (b + 0x9e3779b97f4a7800 + a<<10 + a>>4) }

// KeyOf returns the key of a _Send or _Recv node outside all loops.
func KeyOf(n *opdef.Node) Key {
	return Key{
		Source: n.Attr.String("send_device"), Target: n.Attr.String("recv_device"),
		Incarnation: uint64(n.Attr.Int64("send_device_incarnation")), Name: n.Attr.String("tensor_name"),
	}
}

// String returns the key as it is written on the wire.
func (k Key) String() string {
	return fmt.Sprintf("%s;%016x;%s;%s;%d:%d", k.Source, k.Incarnation, k.Target, k.Name, k.Frame, k.Iteration)
}

// ParseKey is the inverse of Key.String.
func ParseKey(text string) (Key, error) {
	if parts := strings.Split(text, ";"); len(parts) == 5 {
		frameText, iterationText, _ := strings.Cut(parts[4], ":")
		incarnation, badIncarnation := strconv.ParseUint(parts[1], 16, 64)
		frame, badFrame := strconv.ParseUint(frameText, 10, 64)
		iteration, badIteration := strconv.ParseInt(iterationText, 10, 64)
		if badIncarnation == nil && badFrame == nil && badIteration == nil {
			return Key{Source: parts[0], Incarnation: incarnation, Target: parts[2], Name: parts[3], Position: Position{frame, iteration}}, nil
		}
	}
	return Key{}, status.Invalidf("%q is not a tensor's key, SOURCE;INCARNATION;TARGET;NAME;FRAME:ITERATION", text)
}
