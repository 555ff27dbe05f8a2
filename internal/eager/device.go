package eager

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	// LocalTask is where the devices of a context that is in no cluster are.
	LocalTask = "/job:localhost/replica:0/task:0"
	maxCPUs   = 1 << 12
)

// Device is a place where values live and ops run. All logical CPUs share memory and threads.
type Device struct {
	// Name is the full name, such as /job:localhost/replica:0/task:0/device:CPU:0.
	Name  string
	Type  string
	Index int

	custom CustomDevice
	task   Task
}

// host is the first device of every context, and that of the handles made outside any.
var host = &Device{Name: LocalTask + "/device:CPU:0", Type: "CPU"}

// CustomDevice takes over the ops that are placed on it or that have an input on it.
// Its methods run on the caller's goroutine, and may use the context.
type CustomDevice interface {
	// Execute runs op, which it must not keep.
	Execute(ctx context.Context, op *Op) ([]*Handle, error)
	// CopyIn brings a value to the device, and CopyOut takes one to another.
	CopyIn(h *Handle) (*Handle, error)
	CopyOut(h *Handle, target *Device) (*Handle, error)
	// Close is called when the context closes.
	Close() error
}

// Custom returns what implements d, or nil if it is a CPU.
func (d *Device) Custom() CustomDevice { return d.custom }

// Devices returns the logical CPUs in order, and the devices of other tasks.
func (c *Context) Devices() []*Device {
	return slices.DeleteFunc(slices.Clone(*c.devices.Load()), func(d *Device) bool { return d.custom != nil })
}

// AddCPUs adds those of the logical CPUs from 1 to count-1 that a task, such as
// /job:worker/replica:0/task:1, lacks. An empty task is the local one, whose CPU 0 is always there.
func (c *Context) AddCPUs(count int, task string) error {
	if count < 1 || count > maxCPUs {
		return status.Invalidf("a context needs from 1 to %d CPU devices, not %d", maxCPUs, count)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	devices := slices.Clone(*c.devices.Load())
	for i := 1; i < count; i++ {
		device, err := newDevice(cmp.Or(task, c.TaskName()) + "/device:CPU:" + strconv.Itoa(i))
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(devices, device.sameName) {
			devices = append(devices, device)
		}
	}
	c.devices.Store(&devices)
	return nil
}

func (d *Device) sameName(other *Device) bool { return d.Name == other.Name }

// RegisterDevice adds a custom device under a full name that no other device has.
func (c *Context) RegisterDevice(name string, custom CustomDevice) (*Device, error) {
	device, err := newDevice(name)
	if err != nil {
		return nil, err
	}
	device.custom = custom
	c.mu.Lock()
	defer c.mu.Unlock()
	devices := slices.Clone(*c.devices.Load())
	if slices.ContainsFunc(devices, device.sameName) {
		return nil, status.Errorf(status.AlreadyExists, "there is already a device %s", name)
	}
	devices = append(devices, device)
	c.devices.Store(&devices)
	return device, nil
}

// Device returns the first device that fits a name, which may be partial: "CPU:1", "/cpu:0" or "".
func (c *Context) Device(name string) (*Device, error) {
	devices := *c.devices.Load()
	for _, device := range devices {
		if device.Name == name {
			return device, nil
		}
	}
	want, err := ParseDeviceName(name)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(devices))
	for i, device := range devices {
		if have, _ := ParseDeviceName(device.Name); devicename.Name(want).Admits(devicename.Name(have)) {
			return device, nil
		}
		names[i] = device.Name
	}
	return nil, status.Invalidf("there is no device %q, only %s", name, strings.Join(names, ", "))
}

func newDevice(name string) (*Device, error) {
	parsed, err := ParseDeviceName(name)
	if err != nil {
		return nil, err
	}
	if slices.Contains(parsed[:], "") {
		return nil, status.Invalidf("%q is not a full device name, such as %s", name, host.Name)
	}
	index, _ := strconv.Atoi(parsed[devicename.Index]) // parsing has checked it
	return &Device{Name: parsed.String(), Type: parsed[devicename.Type], Index: index}, nil
}
