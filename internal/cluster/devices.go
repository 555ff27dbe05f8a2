package cluster

import (
	"cmp"
	"fmt"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
	"github.com/runnel-ml/runnel/internal/status"
)

const (
	maxDevices = 1024
	// deviceMemory is what TensorFlow reports for a CPU. Nothing enforces it.
	deviceMemory = 256 << 20
)

func (t *Task) makeDevices() error {
	count := int(cmp.Or(t.Def.GetDefaultSessionConfig().GetDeviceCount()["CPU"], 1))
	if count < 0 || count > maxDevices {
		return status.Invalidf("a task has from 1 to %d CPU devices, not %d", maxDevices, count)
	}
	for i := range count {
		t.Devices = append(t.Devices, &clusterpb.DeviceAttributes{
			Name: fmt.Sprintf("%v/device:CPU:%d", t.ID, i), DeviceType: "CPU", MemoryLimit: deviceMemory,
			Locality: new(clusterpb.DeviceLocality), Incarnation: NewID(), XlaGlobalId: -1,
		})
	}
	return nil
}

// RenameDevices returns copies of a task's devices under the name id, which need not be the one that the task has for itself.
func RenameDevices(devices []*clusterpb.DeviceAttributes, id TaskID) []*clusterpb.DeviceAttributes {
	renamed := make([]*clusterpb.DeviceAttributes, len(devices))
	for i, device := range devices {
		renamed[i] = proto.CloneOf(device)
		renamed[i].Name = id.String() + "/" + device.Name[strings.LastIndexByte(device.Name, '/')+1:]
	}
	return renamed
}
