package cluster

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb/clusterpb"
)

// RenameDevices returns copies of a task's devices under the name id, which need not be the one that the task has for itself.
func RenameDevices(devices []*clusterpb.DeviceAttributes, id TaskID) []*clusterpb.DeviceAttributes {
	renamed := make([]*clusterpb.DeviceAttributes, len(devices))
	for i, device := range devices {
		renamed[i] = proto.CloneOf(device)
		renamed[i].Name = id.String() + "/" + device.Name[strings.LastIndexByte(device.Name, '/')+1:]
	}
	return renamed
}
