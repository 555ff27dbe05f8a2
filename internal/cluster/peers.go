package cluster

import (
	"context"
	"sync"

	"github.com/runnel-ml/runnel/internal/rpc"
)

type peerKey struct {
	id      TaskID
	address string
}

// peers holds a task's connections, which all of its services share.
type peers struct {
	mu     sync.Mutex
	conns  map[peerKey]*rpc.Conn
	closed bool
}

// Peer returns the connection to a task of this task's cluster, which may be this one. The task closes it.
func (t *Task) Peer(id TaskID) (*rpc.Conn, error) { return t.PeerIn(t.Spec, id) }

// PeerIn is Peer for a cluster that a session or an eager context has brought along.
func (t *Task) PeerIn(spec Spec, id TaskID) (*rpc.Conn, error) {
	address, err := spec.Address(id)
	if err != nil {
		return nil, err
	}
	p, key := &t.peers, peerKey{id, address}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, context.Cause(t.ctx)
	}
	if conn := p.conns[key]; conn != nil {
		return conn, nil
	}
	conn, err := rpc.Dial(id.String(), address, t.Options.DialOptions)
	if err != nil {
		return nil, err
	}
	if p.conns == nil {
		p.conns = map[peerKey]*rpc.Conn{}
	}
	p.conns[key] = conn
	return conn, nil
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns, p.closed = nil, true
}
