package collective

import (
	"context"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
)

// No other op cares which logical CPU it is on, so the kernel contract does not say. These tell the collectives.
type (
	rankKey   struct{}
	deviceKey struct{}
	stepKey   struct{}
)

const deviceAttr = "_collective_device"

var cpuIndex = regexp.MustCompile(`(?i)cpu:(\d{1,9})$`)

// IsOp reports whether an op is of this family.
func IsOp(op string) bool { return strings.HasPrefix(op, "Collective") }

// WithRank says that the ops run under the result are those of member i of count. Ranks nest.
func WithRank(ctx context.Context, i, count int) context.Context {
	outer, _ := ctx.Value(rankKey{}).(int)
	return context.WithValue(ctx, rankKey{}, outer*count+i)
}

// OnDevice says which logical CPU the ops run under the result are on, unless they have a rank or their nodes name one.
func OnDevice(ctx context.Context, index int) context.Context {
	return context.WithValue(ctx, deviceKey{}, index)
}

// Placed returns the attributes with which to bind a node, so that a collective knows the CPU that its node names.
// That stays if the node is moved later, as when a master runs all its own CPUs as one.
func Placed(def *pb.NodeDef, attrs map[string]*pb.AttrValue) map[string]*pb.AttrValue {
	if !IsOp(def.GetOp()) || attrs[deviceAttr] != nil {
		return attrs
	}
	found := cpuIndex.FindStringSubmatch(def.Device)
	if found == nil {
		return attrs
	}
	index, _ := strconv.ParseInt(found[1], 10, 32) // the pattern has checked it
	placed := map[string]*pb.AttrValue{}
	maps.Copy(placed, attrs)
	placed[deviceAttr] = &pb.AttrValue{Value: &pb.AttrValue_I{I: index}}
	return placed
}

func deviceOf(c *kernel.Context) int {
	if rank, ranked := c.Ctx.Value(rankKey{}).(int); ranked {
		return rank
	}
	if c.Attr.Has(deviceAttr) {
		return max(c.Attr.Int(deviceAttr), 0)
	}
	index, _ := c.Ctx.Value(deviceKey{}).(int)
	return index
}

// InStep says which step of a graph session the ops run under the result belong to.
func InStep(ctx context.Context, id int64) context.Context {
	return context.WithValue(ctx, stepKey{}, id)
}

func stepOf(ctx context.Context) int64 {
	id, _ := ctx.Value(stepKey{}).(int64)
	return id
}
