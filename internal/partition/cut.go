package partition

import (
	"fmt"
	"slices"

	"github.com/runnel-ml/runnel/internal/opdef"
)

// controlIndex stands for a control edge, in place of the index of an output.
const controlIndex = -1

// cutter replaces the edges between devices by sends and receives.
type cutter struct {
	*work
	arrivals map[crossing]*node
	edges    int
}

// crossing is a value on its way to a device, where all its users share it.
type crossing struct {
	value
	target *device
}

func (w *work) cut() error {
	c := &cutter{work: w, arrivals: map[crossing]*node{}}
	for _, n := range w.nodes {
		if err := c.cutInputs(n); err != nil {
			return n.op.Blame(err)
		}
	}
	w.sort()
	return nil
}

func (c *cutter) cutInputs(n *node) (err error) {
	c.gatherControls(n)
	for i, control := range n.controls {
		if control.device != n.device {
			if n.controls[i], err = c.arrival(control.out(controlIndex), n.device); err != nil {
				return err
			}
		}
	}
	var reads []*node
	for i, input := range n.inputs {
		if input.node.device == n.device {
			continue
		}
		var received *node
		if input.dtype().IsRef() && !n.is("Merge") {
			received, err = c.transfer(input, n.device)
			reads = append(reads, received)
		} else {
			received, err = c.arrival(input, n.device)
		}
		if err != nil {
			return err
		}
		n.inputs[i] = received.out(0)
	}
	// A reference is read when it is received, which must be when its user could run.
	for _, read := range reads {
		read.after(slices.DeleteFunc(n.predecessors(), func(before *node) bool { return slices.Contains(reads, before) })...)
	}
	return nil
}

// gatherControls lets one message stand for all the control edges from a device.
func (c *cutter) gatherControls(n *node) {
	if len(n.controls) < 2 || n.is("Merge") || n.is("ControlTrigger") { // which do not die with any one of them
		return
	}
	var kept []*node
	senders := map[*device][]*node{}
	for _, control := range n.controls {
		if senders[control.device] = append(senders[control.device], control); control.device == n.device || len(senders[control.device]) == 1 {
			kept = append(kept, control)
		}
	}
	for i, first := range kept {
		if all := senders[first.device]; first.device != n.device && len(all) > 1 {
			kept[i] = beside(first, c.add("NoOp", n.name+"/awaited", nil).after(all...))
		}
	}
	n.controls = kept
}

// beside puts n on another node's device and in its frame.
func beside(other, n *node) *node {
	n.device, n.frame = other.device, other.frame
	return n
}

// arrival returns the node that stands for v on another device.
func (c *cutter) arrival(v value, target *device) (*node, error) {
	key := crossing{v, target}
	if v.index != controlIndex {
		// The clock that the transfer needs may itself need this value, if it is the loop's condition.
		if _, err := c.clock(v.node.frame, target); err != nil {
			return nil, err
		}
	}
	if found := c.arrivals[key]; found != nil {
		return found, nil
	}
	sent := v
	if v.index == controlIndex {
		sent = beside(v.node, c.constant(v.node.name+"/signal", signal()).after(v.node)).out(0)
	}
	received, err := c.transfer(sent, target)
	if err != nil {
		return nil, err
	}
	if v.index == controlIndex { // in TensorFlow a receiver is never dead itself, only its output is
		received = beside(received, c.add("Identity", v.node.name+"/signalled", nil, received.out(0)))
	}
	c.arrivals[key] = received
	return received, nil
}

// transfer adds a send and a receive, and returns the receive.
func (c *cutter) transfer(v value, target *device) (*node, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	source := v.node
	sendClock, err := c.clock(source.frame, source.device)
	if err != nil {
		return nil, err
	}
	receiveClock, err := c.clock(source.frame, target)
	if err != nil {
		return nil, err
	}
	c.edges++
	attrs := opdef.Values{
		"tensor_name": fmt.Sprintf("edge_%d%s", c.edges, c.serial), "send_device": source.device.Name, "recv_device": target.Name,
		"send_device_incarnation": int64(source.device.Incarnation),
	}
	c.targets = append(c.targets, beside(source, c.add("_Send", source.name+"/send"+c.serial, attrs, v).after(sendClock)))
	attrs["tensor_type"] = v.dtype().Base()
	received := c.add("_Recv", source.name+"/receive"+c.serial, attrs).after(receiveClock)
	received.device, received.frame = target, source.frame
	return received, nil
}
