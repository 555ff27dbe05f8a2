package remote

import (
	"context"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
)

// registration is a function that a peer has. It goes once it is forgotten and no call is using it.
type registration struct {
	def       *pb.FunctionDef
	users     int
	forgotten bool
}

// lease keeps some functions on a peer for the length of a call.
type lease []*registration

// leaseKnown leases functions, unless the task lacks one.
func (p *peer) leaseKnown(functions map[string]*pb.FunctionDef) (held lease, ok bool) {
	if len(functions) == 0 {
		return nil, true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, def := range functions {
		r := p.functions[name]
		if r == nil || r.def != def {
			return nil, false
		}
		held = append(held, r)
	}
	for _, r := range held {
		r.users++
	}
	return held, true
}

// lease gives the task those of the functions that it lacks. A component comes alone, with a library of its own.
func (p *peer) lease(ctx context.Context, functions map[string]*pb.FunctionDef, componentLibrary *pb.FunctionDefLibrary) (lease, error) {
	for {
		if held, ok := p.leaseKnown(functions); ok {
			return held, nil
		}
		if err := p.register(ctx, functions, componentLibrary); err != nil {
			return nil, err
		}
	}
}

func (p *peer) register(ctx context.Context, functions map[string]*pb.FunctionDef, componentLibrary *pb.FunctionDefLibrary) error {
	p.registering.Lock()
	defer p.registering.Unlock()
	var missing []*pb.FunctionDef
	p.mu.Lock()
	for name, def := range functions {
		if r := p.functions[name]; r == nil || r.def != def {
			if missing = append(missing, def); r != nil {
				p.remove(r)
			}
		}
	}
	p.mu.Unlock()
	p.sendRemovals(ctx)
	for _, def := range missing {
		registering := &clusterpb.RegisterFunctionOp{FunctionDef: def, IsComponentFunction: componentLibrary != nil, Library: componentLibrary}
		if err := p.tell(ctx, &item{Item: &clusterpb.QueueItem_RegisterFunction{RegisterFunction: registering}}); err != nil {
			return err
		}
		p.mu.Lock()
		p.functions[def.Signature.Name] = &registration{def: def}
		p.mu.Unlock()
	}
	return nil
}

func (p *peer) release(held lease) {
	if len(held) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range held {
		if r.users--; r.users == 0 && r.forgotten {
			p.remove(r)
		}
	}
}

func (p *peer) forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r := p.functions[name]; r != nil {
		if r.forgotten = true; r.users == 0 {
			p.remove(r)
		}
	}
}

// remove needs mu.
func (p *peer) remove(r *registration) {
	if name := r.def.Signature.Name; p.functions[name] == r {
		delete(p.functions, name)
		p.removals = append(p.removals, &item{Item: &clusterpb.QueueItem_RemoveFunction{RemoveFunction: &clusterpb.RemoveFunctionOp{FunctionName: name}}})
		p.scheduleChores()
	}
}

// sendRemovals needs registering.
func (p *peer) sendRemovals(ctx context.Context) {
	p.mu.Lock()
	removals := p.removals
	p.removals = nil
	p.mu.Unlock()
	if len(removals) > 0 {
		_ = p.tell(ctx, removals...) // a function that stays goes with the context
	}
}
