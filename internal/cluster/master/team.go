package master

import (
	"context"
	"slices"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// team is the tasks that a session may use. The first is the master's own.
type team []*member

type member struct {
	id      cluster.TaskID
	conn    *rpc.Conn // nil for the master's own task
	devices []*clusterpb.DeviceAttributes
}

// gather waits for the tasks that have a device that some filter admits, and lists those devices.
// With no filter that is all of them. The master's own task always belongs.
func (m *master) gather(ctx context.Context, peers cluster.Peers, filters []string) (team, error) {
	admitted := make([]devicename.Name, max(len(filters), 1))
	for i, filter := range filters {
		var err error
		if admitted[i], err = devicename.Parse(filter); err != nil {
			return nil, status.Invalidf("device filter %d: %w", i, err)
		}
	}
	passes := func(name string) bool {
		parsed, _ := devicename.Parse(name) // a task's name, or a device's that was made from one
		return slices.ContainsFunc(admitted, func(filter devicename.Name) bool {
			_, agree := filter.Merge(parsed)
			return agree
		})
	}
	t := team{{id: peers.Self, devices: cluster.RenameDevices(m.task.Devices, peers.Self)}}
	for _, id := range peers.Spec.Tasks() {
		if id != peers.Self && passes(id.String()) {
			conn, err := peers.Conn(id)
			if err != nil {
				return nil, err
			}
			t = append(t, &member{id: id, conn: conn})
		}
	}
	return t, t.eachPeer(ctx, func(ctx context.Context, peer *member) error {
		response, err := cluster.GetStatus.CallWhenUp(ctx, peer.conn, new(clusterpb.GetStatusRequest))
		peer.devices = slices.DeleteFunc(cluster.RenameDevices(response.GetDeviceAttributes(), peer.id), func(d *clusterpb.DeviceAttributes) bool { return !passes(d.Name) })
		return err
	})
}

// eachPeer calls all the other tasks at once, and stops at the first error.
func (t team) eachPeer(ctx context.Context, call func(context.Context, *member) error) error {
	return cluster.Together(ctx, t[1:], func(ctx context.Context, _ int, peer *member) error { return call(ctx, peer) })
}

func (t team) list() *clusterpb.ListDevicesResponse {
	response := &clusterpb.ListDevicesResponse{LocalDevice: t[0].devices}
	for _, peer := range t[1:] {
		response.RemoteDevice = append(response.RemoteDevice, peer.devices...)
	}
	return response
}

func (t team) find(task string) *member {
	return t[slices.IndexFunc(t, func(m *member) bool { return m.id.String() == task })]
}
