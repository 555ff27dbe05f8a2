package tensorflow

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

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

func parseConfig(encoded []byte) (*pb.ConfigProto, error) {
	config := new(pb.ConfigProto)
	if err := proto.Unmarshal(encoded, config); err != nil {
		return nil, status.Invalidf("the configuration is not a ConfigProto: %w", err)
	}
	return config, nil
}
