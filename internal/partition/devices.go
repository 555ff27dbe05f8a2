package partition

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runnel-ml/runnel/internal/graph/devicename"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/status"
)

// Cluster is the devices that a graph may use.
type Cluster struct {
	Devices []Device
	// Home is the full name of the device for nodes that ask for none. It also stands in for the
	// other CPUs of its task, which must be Runnel's.
	Home string
	// Soft lets a node that asks for a device that does not exist have another of the same task.
	Soft bool
	// Limits bounds the nodes that a split makes, and how deep calls and loops nest.
	Limits limits.Set
}

// Device is a device of some task.
type Device struct {
	// Name is a full name.
	Name        string
	Incarnation uint64
}

type device struct {
	Device
	parsed devicename.Name
	task   string
}

type devices struct {
	all  []*device // CPUs first, since only their tasks know which ops the others can run
	home *device
	soft bool
}

func newDevices(cluster Cluster) (*devices, error) {
	d := &devices{soft: cluster.Soft}
	for _, given := range cluster.Devices {
		parsed, err := devicename.Parse(given.Name)
		if err != nil {
			return nil, err
		}
		d.all = append(d.all, &device{given, parsed, parsed.TaskOnly().String()})
		if given.Name == cluster.Home {
			d.home = d.all[len(d.all)-1]
		}
	}
	if d.home == nil {
		return nil, status.Invalidf("the cluster lacks the device %q", cluster.Home)
	}
	slices.SortFunc(d.all, func(a, b *device) int { return cmp.Or(a.rank()-b.rank(), strings.Compare(a.Name, b.Name)) })
	return d, nil
}

func (d *device) rank() int {
	if d.parsed[devicename.Type] == "CPU" {
		return 0
	}
	return 1
}

// optional returns the device for a name, or nil for an empty one.
func (d *devices) optional(name string) (*device, error) {
	wanted, err := devicename.Parse(name)
	if err != nil || name == "" {
		return nil, err
	}
	return d.choose(wanted, nil)
}

// choose returns a device that wanted admits: if it can, near or one of its task, or else one of home's task.
func (d *devices) choose(wanted devicename.Name, near *device) (*device, error) {
	near = cmp.Or(near, d.home)
	found := d.find(wanted, near)
	if found == nil && d.soft {
		found = d.find(wanted.TaskOnly(), near)
	}
	switch {
	case found == nil:
		return nil, status.Invalidf("no device matches %q; there are %s", wanted.String(), d)
	case found.task == d.home.task && found.rank() == 0:
		return d.home, nil
	}
	return found, nil
}

func (d *devices) find(wanted devicename.Name, near *device) *device {
	if wanted.Admits(near.parsed) {
		return near
	}
	for _, task := range []string{near.task, d.home.task, ""} {
		for _, candidate := range d.all {
			if (task == "" || task == candidate.task) && wanted.Admits(candidate.parsed) {
				return candidate
			}
		}
	}
	return nil
}

func (d *devices) String() string {
	const mostListed = 16
	names := mapSlice(d.all[:min(len(d.all), mostListed)], func(d *device) string { return d.Name })
	if len(d.all) > mostListed {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
