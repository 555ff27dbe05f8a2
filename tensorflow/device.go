package tensorflow

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

const maxCPUs = 1024

// Device is a place where ops run. The logical CPUs all share the same memory and threads.
type Device struct {
	// Name is the full one, such as /job:localhost/replica:0/task:0/device:CPU:0, whose Type is CPU.
	Name, Type string
	// MemoryLimitBytes is negative if there is no limit.
	MemoryLimitBytes int64
}

func cpuDevice(name string) Device { return Device{name, "CPU", int64(tensor.MaxBytes())} }

// String describes the device in the words of the official binding.
func (d Device) String() string {
	limit := "no memory limit"
	if d.MemoryLimitBytes >= 0 {
		limit = fmt.Sprintf("memory limit %d bytes", d.MemoryLimitBytes)
	}
	return fmt.Sprintf("(Device: name %q, type %s, %s)", d.Name, d.Type, limit)
}

// config is the part of a ConfigProto that has an effect. Zero means the default.
type config struct{ threads, cpus int }

func parseConfig(encoded []byte) (config, error) {
	decoded := new(pb.ConfigProto)
	if err := proto.Unmarshal(encoded, decoded); err != nil {
		return config{}, status.Invalidf("the configuration is not a ConfigProto: %w", err)
	}
	cpus := int(decoded.DeviceCount["CPU"])
	if cpus < 0 || cpus > maxCPUs {
		return config{}, status.Invalidf("there cannot be %d CPU devices: the limit is %d", cpus, maxCPUs)
	}
	return config{max(int(decoded.IntraOpParallelismThreads), 0), cpus}, nil
}
