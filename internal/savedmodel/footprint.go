package savedmodel

import (
	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/format/footprint"
	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// reserveDecoded returns an error unless the process has room for the decoded form of content.
func reserveDecoded(content []byte, root proto.Message) error {
	if worst := tensor.MulDims(len(content), footprint.Message/2); 0 <= worst && worst < limits.Capacity()/2 {
		return nil // so most models need not be walked twice
	}
	return limits.Reserve(footprint.Of(content, root))
}
