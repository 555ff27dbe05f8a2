package queue

import (
	"fmt"
	"sync"

	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// mutex guards a critical section.
type mutex struct {
	turn
	closed    chan struct{}
	closeOnce sync.Once
}

func (*mutex) TypeName() string { return "mutex" }

// Close ends every wait.
func (m *mutex) Close() error {
	m.closeOnce.Do(func() { close(m.closed) })
	return nil
}

// lock is a hold on a mutex. The run's own resources have it, so that a run that fails lets go.
type lock struct {
	key     kernel.Key
	release func()
}

func (*lock) TypeName() string { return "mutex lock" }

// Close releases the mutex, once.
func (l *lock) Close() error {
	l.release()
	return nil
}

func openMutex(c *kernel.Context) error {
	m, err := kernel.Obtain(c.Resources, kernel.SharedKey(c.Node, "mutex"), func() (*mutex, error) {
		return &mutex{turn: newTurn(), closed: make(chan struct{})}, nil
	})
	c.Set(0, tensor.Handle(m))
	return err
}

func lockMutex(c *kernel.Context) error {
	m, err := kernel.Object[*mutex](c, 0)
	if err != nil {
		return err
	}
	if err := m.acquire(c.Run, m.closed); err != nil {
		return err
	}
	l := &lock{release: sync.OnceFunc(m.release)}
	l.key = kernel.Key{Kind: l.TypeName(), Name: fmt.Sprintf("%p", l)}
	c.Set(0, tensor.Scalar[tensor.Object](l))
	_, err = kernel.Obtain(c.Step(), l.key, func() (*lock, error) { return l, nil })
	return err
}

func consumeLock(c *kernel.Context) error {
	l, err := kernel.Object[*lock](c, 0)
	if err != nil {
		return err
	}
	c.Step().Delete(l.key)
	return l.Close()
}
