package remote

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/cluster"
	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// farewellTime is how long a client waits for a task to close a context. One that it cannot reach lets it expire.
const farewellTime = 2 * time.Second

// Options says how a client opens its context on the other tasks.
type Options struct {
	// Options is for the client's own task.
	cluster.Options
	// KeepAlive is how long a task keeps the context without word from the client. Zero means for ever.
	KeepAlive time.Duration
	// FailFast makes a task that is not up an error, and nothing to wait for.
	FailFast bool
	// ClearExisting closes the contexts of other clients, and drops the tasks' resources.
	ClearExisting bool
	// LocalOnly leaves the other tasks out of the context, until an update.
	LocalOnly bool
}

// Client is an eager context whose ops can run on the other tasks of a cluster. It closes with the context.
type Client struct {
	*member
	options Options
	pinging sync.WaitGroup

	changing sync.Mutex
	def      *clusterpb.ServerDef
	closed   bool
}

// Connect starts the task that def names, and opens a context of a new id on all the others. The engine gains
// their devices. What peers send to the task does not run in the engine, and sees none of its variables or files.
// Any earlier client of the engine is closed.
func Connect(ctx context.Context, engine *eager.Context, def *clusterpb.ServerDef, options Options) (*Client, error) {
	if options.KeepAlive < 0 {
		return nil, status.Invalidf("the time to keep a context alive cannot be negative, as %v is", options.KeepAlive)
	}
	if err := awaitOps(ctx, engine); err != nil {
		return nil, err
	}
	earlier := Of(engine)
	task, err := cluster.NewTask(def, options.Options)
	if errors.Is(err, status.Unavailable) && earlier != nil && earlier.listensAs(def) {
		_ = earlier.Close() // the second attempt says whether the port is free
		task, err = cluster.NewTask(def, options.Options)
	}
	if err != nil {
		return nil, err
	}
	c := &Client{member: newMember(task, task.ID, cluster.NewID(), engine), options: options}
	c.isClient = true
	if err = task.Start(); err == nil {
		err = c.change(ctx, def, true, options.FailFast)
	}
	if err != nil {
		_ = c.Close() // it can add nothing to the cause
		return nil, err
	}
	if options.KeepAlive > 0 {
		c.pinging.Go(c.ping)
	}
	if earlier != nil {
		return c, earlier.Close()
	}
	return c, nil
}

func (c *Client) listensAs(def *clusterpb.ServerDef) bool {
	spec, _ := cluster.SpecOf(def.GetCluster()) // a task has been tried with it
	return spec[cluster.TaskID{Job: def.GetJobName(), Index: int(def.GetTaskIndex())}] == c.task.Spec[c.self]
}

// awaitOps leaves the error of a queued op to whoever asks for it.
func awaitOps(ctx context.Context, engine *eager.Context) error {
	_ = engine.Executor().Wait(ctx)
	return status.FromContext(ctx)
}

// Of returns the client of an engine, or nil.
func Of(engine *eager.Context) *Client {
	c, _ := engine.Cluster().(*Client)
	return c
}

// Incarnation returns that of a device of any task, or zero if there is no such device.
func (c *Client) Incarnation(device string) uint64 { return c.view.Load().incarnation(device) }

// Update makes the cluster the one that def names. Tasks that are still the same process keep their values.
// Those that were added, moved or restarted get the context anew. failFast is as in Options.
func (c *Client) Update(ctx context.Context, def *clusterpb.ServerDef, failFast bool) error {
	if self := (cluster.TaskID{Job: def.GetJobName(), Index: int(def.GetTaskIndex())}); self != c.self {
		return status.Invalidf("an update cannot change the context's own task, from %v to %v", c.self, self)
	}
	if err := awaitOps(ctx, c.engine); err != nil {
		return err
	}
	return c.change(ctx, def, false, failFast)
}

// change leaves all as it was if a task cannot be found.
func (c *Client) change(ctx context.Context, def *clusterpb.ServerDef, first, failFast bool) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	ctx, release := c.bound(ctx)
	defer release()
	defer func() { c.connections.Retain(c.view.Load().spec) }()
	spec, err := cluster.SpecOf(def.GetCluster())
	if err != nil {
		return err
	}
	spec[c.self] = c.task.Spec[c.self]
	others := slices.DeleteFunc(spec.Tasks(), func(id cluster.TaskID) bool { return id == c.self || first && c.options.LocalOnly })
	devices, fresh, err := c.survey(ctx, spec, others, failFast)
	if err != nil {
		return err
	}
	last, id := c.view.Load(), uint64(0)
	if !first {
		id = last.id + 1
	}
	v, err := c.newView(id, spec, devices, fresh...)
	if err != nil {
		return err
	}
	c.def = proto.CloneOf(def)
	c.def.Cluster, c.def.Port = spec.Def(), 0
	err = eachPeer(v.peers, func(p *peer) error { return c.announce(ctx, v, p, last.peers[p.id] != p, first) })
	if err != nil && first {
		c.dismiss(v.peers, v.id)
		return err
	}
	// Some tasks may have the new view, so it stands. The next update finds those that do not.
	removed := map[cluster.TaskID]*peer{}
	for _, p := range c.adopt(v, c) {
		if !slices.ContainsFunc(others, func(id cluster.TaskID) bool { return spec[id] == p.spec[p.id] }) {
			removed[p.id] = p
		}
	}
	c.dismiss(removed, last.id)
	return err
}

// survey returns the devices of some tasks, and which of those tasks lack the context as it is now.
func (c *Client) survey(ctx context.Context, spec cluster.Spec, tasks []cluster.TaskID, failFast bool,
) ([]*clusterpb.DeviceAttributes, []cluster.TaskID, error) {
	last := c.view.Load()
	devices, current := make([][]*clusterpb.DeviceAttributes, len(tasks)), make([]bool, len(tasks))
	err := cluster.Together(ctx, tasks, func(ctx context.Context, i int, id cluster.TaskID) error {
		conn, err := c.peersIn(spec).Conn(id)
		if err == nil && !failFast {
			err = conn.AwaitUp(ctx)
		}
		if err != nil {
			return err
		}
		response, err := cluster.GetStatus.Call(ctx, conn, new(clusterpb.GetStatusRequest))
		if err != nil {
			return err
		}
		if devices[i] = cluster.RenameDevices(response.DeviceAttributes, id); last.peers[id] == nil {
			return nil
		}
		alive, err := keepAlive.Call(ctx, conn, &clusterpb.KeepAliveRequest{ContextId: c.id})
		if current[i] = err == nil && alive.ContextViewId == last.id; errors.Is(err, status.Unavailable) {
			return err // which says nothing of what the task has
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	var fresh []cluster.TaskID
	for i, id := range tasks {
		if !current[i] {
			fresh = append(fresh, id)
		}
	}
	return slices.Concat(devices...), fresh, nil
}

// announce gives a task the view, and the context too if the task is new to it.
func (c *Client) announce(ctx context.Context, v *view, p *peer, isNew, first bool) error {
	conn, err := p.conn()
	if err != nil {
		return err
	}
	def := proto.CloneOf(c.def)
	def.JobName, def.TaskIndex = p.id.Job, int32(p.id.Index)
	if !isNew {
		_, err = updateContext.Call(ctx, conn, &clusterpb.UpdateContextRequest{
			ContextId: c.id, ContextViewId: v.id, ServerDef: def, ClusterDeviceAttributes: v.devices,
		})
		return err
	}
	_, err = createContext.Call(ctx, conn, &clusterpb.CreateContextRequest{
		ContextId: c.id, ContextViewId: v.id, ServerDef: def, ClusterDeviceAttributes: v.devices,
		KeepAliveSecs: int64((c.options.KeepAlive + time.Second - 1) / time.Second), ClearExistingContexts: first && c.options.ClearExisting,
	})
	return err
}

// eachPeer acts on all at once, even after one has failed, and returns the first error.
func eachPeer(peers map[cluster.TaskID]*peer, act func(*peer) error) error {
	return cluster.Together(context.Background(), slices.Collect(maps.Values(peers)), func(_ context.Context, _ int, p *peer) error { return act(p) })
}

// dismiss closes the context on some tasks, as far as they can be reached.
func (c *Client) dismiss(peers map[cluster.TaskID]*peer, view uint64) {
	ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	_ = eachPeer(peers, func(p *peer) error {
		conn, err := c.peersIn(p.spec).Conn(p.id)
		if err == nil {
			_, err = closeContext.Call(ctx, conn, &clusterpb.CloseContextRequest{ContextId: c.id, ContextViewId: view})
		}
		return err
	})
}

// ping keeps the context alive on every task. One that is frozen does not hold up the others.
func (c *Client) ping() {
	period := max(c.options.KeepAlive, time.Second) / 3
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		ctx, cancel := context.WithTimeout(c.ctx, period)
		_ = eachPeer(c.view.Load().peers, func(p *peer) error { return p.ping(ctx) }) // the next op there will say what is wrong
		cancel()
	}
}

func (p *peer) ping(ctx context.Context) error {
	conn, err := p.conn()
	if err == nil {
		_, err = keepAlive.Call(ctx, conn, &clusterpb.KeepAliveRequest{ContextId: p.member.id})
	}
	return err
}

// Alive reports whether a task answers and still has the context. It is an error if the cluster has no such task.
func (c *Client) Alive(ctx context.Context, task string) (bool, error) {
	id, err := cluster.ParseTask(task)
	if err != nil || id == c.self {
		return err == nil, err
	}
	p := c.view.Load().peers[id]
	if p == nil {
		return false, status.Invalidf("the context has no task %v", id)
	}
	return p.ping(ctx) == nil, nil
}

// Close closes the context on the other tasks, whose values are then gone, and stops its own. Closing again does nothing.
func (c *Client) Close() error {
	c.leave(status.Errorf(status.FailedPrecondition, "the eager context has left its cluster, whose values are gone"))
	c.changing.Lock()
	defer c.changing.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	c.pinging.Wait()
	v := c.view.Load()
	c.dismiss(v.peers, v.id)
	c.connections.Close()
	return c.task.Stop()
}
