package cluster

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/rpc"
	"github.com/runnel-ml/runnel/internal/status"
)

// Peers is a cluster as one of its tasks sees it. A session or an eager context may bring its own.
type Peers struct {
	// Self need not be the name that the task has for itself.
	Self TaskID
	Spec Spec
	*Connections
}

// Peers returns the task's own cluster. The task closes its connections.
func (t *Task) Peers() Peers { return Peers{t.ID, t.Spec, &t.connections} }

// Peer returns the connection to a task of this task's cluster, which may be this one.
func (t *Task) Peer(id TaskID) (*rpc.Conn, error) { return t.Peers().Conn(id) }

// Conn returns the connection to one of the tasks.
func (p Peers) Conn(id TaskID) (*rpc.Conn, error) {
	address, err := p.Spec.Address(id)
	if err != nil {
		return nil, err
	}
	if own, found := p.task.Spec[id]; found && own == address {
		return p.task.connections.to(place{id, address})
	}
	return p.to(place{id, address})
}

type place struct {
	id      TaskID
	address string
}

// Connections holds those of a session or an eager context that lead outside the task's own cluster, so that
// they go with it. It is safe for concurrent use.
type Connections struct {
	task *Task

	mu     sync.Mutex
	conns  map[place]*rpc.Conn
	closed bool
}

// NewConnections returns an empty set, which the caller must close.
func (t *Task) NewConnections() *Connections { return &Connections{task: t} }

func (c *Connections) to(p place) (*rpc.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, status.Errorf(status.Unavailable, "%v has closed its connection to %v", c.task.ID, p.id)
	}
	if conn := c.conns[p]; conn != nil {
		return conn, nil
	}
	conn, err := rpc.Dial(p.id.String(), p.address, c.task.Options.DialOptions)
	if err != nil {
		return nil, err
	}
	if c.conns == nil {
		c.conns = map[place]*rpc.Conn{}
	}
	c.conns[p] = conn
	return conn, nil
}

// Retain closes the connections to tasks that are not in a cluster.
func (c *Connections) Retain(spec Spec) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p, conn := range c.conns {
		if spec[p.id] != p.address {
			conn.Close()
			delete(c.conns, p)
		}
	}
}

// Close closes them all, and refuses to make more.
func (c *Connections) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.Retain(nil)
}
