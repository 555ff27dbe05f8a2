package userop

import (
	"crypto/sha256"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// instance is the kernel of one node. It is a resource, so that all the plans of a session share
// its state, and closing the session ends it.
type instance struct {
	mu      sync.Mutex
	compute Compute
	end     func()
	users   sync.WaitGroup
	closed  bool
}

func (*instance) TypeName() string { return "kernel" }

// Constructor makes a kernel that has state, and the function that ends it.
type Constructor func(first *kernel.Context) (compute Compute, end func(), err error)

// Lasting returns a kernel that is constructed when n first runs in a session, or on a device
// of an eager context, and ended when that closes.
func Lasting(n *kernel.Node, construct Constructor) Compute {
	// Eager nodes all have the name of their op, and differ only in their attributes.
	attrs, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.NameAttrList{Name: n.Op, Attr: n.Attr.Given()})
	digest := sha256.Sum256(attrs)
	key := kernel.Key{Kind: "kernel", Container: string(digest[:]), Name: n.Name}
	return func(c *kernel.Context) error {
		resources := c.Resources
		if resources == nil { // the node is being folded into a constant
			resources = new(kernel.Resources)
			defer resources.Close()
		}
		key := key
		key.Container += DeviceOf(c.Ctx)
		i, err := kernel.Obtain(resources, key, func() (*instance, error) { return new(instance), nil })
		if err != nil {
			return err
		}
		if err := i.use(c, construct); err != nil {
			return err
		}
		defer i.users.Done()
		return i.compute(c)
	}
}

// use makes the kernel if need be, and counts one more user of it.
func (i *instance) use(c *kernel.Context, construct Constructor) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.closed {
		return status.Errorf(status.Canceled, "the kernel has been closed")
	}
	if i.compute == nil {
		compute, end, err := construct(c)
		if err != nil {
			return err
		}
		i.compute, i.end = compute, end
	}
	i.users.Add(1)
	return nil
}

// Close ends the kernel once nothing is running it.
func (i *instance) Close() error {
	i.mu.Lock()
	i.closed = true
	i.mu.Unlock()
	i.users.Wait()
	if i.end != nil {
		i.end()
	}
	return nil
}
