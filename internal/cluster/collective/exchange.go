package collective

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/ops/collective"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// exchange is the moving of one member's chunks in one collective. Its first failure ends the rest of its work.
type exchange struct {
	*collective.Call
	network *Network
	group   *group
	rank    int
	ctx     context.Context
	work    *errgroup.Group
}

func newExchange(ctx context.Context, n *Network, call *collective.Call, g *group, rank int) *exchange {
	x := &exchange{Call: call, network: n, group: g, rank: rank}
	x.work, x.ctx = errgroup.WithContext(ctx)
	return x
}

func (x *exchange) spawn(job func() error) {
	x.work.Go(func() (err error) {
		defer status.Recover(&err)
		return job()
	})
}

// key names a chunk. What the three numbers mean is up to the algorithm.
func (x *exchange) key(a, b, c int) string {
	return fmt.Sprintf("%d:%d:%d:%d:%d:%d:%d", x.GroupKey, x.InstanceKey, x.Frame, x.Iteration, a, b, c)
}

// offer returns at once. The exchange lasts until the member of that rank has taken the data.
func (x *exchange) offer(to int, key string, data []byte) {
	x.spawn(func() error {
		peer, err := x.network.task.Peer(x.group.members[to].task)
		if err != nil {
			return err
		}
		return x.network.outbox.offer(x.ctx, key, data, peer)
	})
}

// pull fills a chunk from the member of a rank.
func (x *exchange) pull(from int, key string, chunk *rpc.Chunk) error {
	source := x.group.members[from]
	peer, err := x.network.task.Peer(source.task)
	if err != nil {
		return err
	}
	return recvBuf.CallInto(x.ctx, peer, &clusterpb.RecvBufRequest{
		StepId: x.Step, BufRendezvousKey: key, NumBytes: int64(len(chunk.Data)), RequestId: int64(cluster.NewID()),
		SrcDevice: source.Name, SrcIncarnation: source.Incarnation, DstDevice: x.group.members[x.rank].Name,
	}, chunk)
}
