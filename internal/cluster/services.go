package cluster

import (
	"reflect"
	"sync"
)

var services []func(*Task) error

// AddService has install called on every new task, before it answers. It is for init functions.
func AddService(install func(*Task) error) { services = append(services, install) }

// Part returns the task's only T, which create makes at the first call. It is how one service finds another,
// whichever was installed first.
func Part[T any](t *Task, create func(*Task) T) T {
	key := reflect.TypeFor[T]()
	once, found := t.parts.Load(key)
	if !found {
		once, _ = t.parts.LoadOrStore(key, sync.OnceValue(func() T { return create(t) }))
	}
	return once.(func() T)()
}
