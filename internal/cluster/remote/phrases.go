package remote

import (
	"fmt"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
)

// Python's ClusterCoordinator reads an error's text to tell which task has been lost, and whether to try again.
// So these phrases are part of the protocol.
const (
	phraseOfPeer     = "GRPC error information from remote target"
	phraseOfHandle   = "Unable to find the relevant tensor remote_handle"
	phraseOfDevice   = "unknown device"
	phraseOfFunction = "is neither a type of a primitive operation nor a name of a function registered"
)

// blame says that an error comes from the loss of the task, if it is of that kind and Python may read it.
func (p *peer) blame(err error) error {
	if code := status.CodeOf(err); p.member.isClient || code != status.Unavailable && code != status.Aborted {
		return err
	}
	return fmt.Errorf("%w (%s %v)", err, phraseOfPeer, p.id)
}

// blameNamed is blame for the task that an error names, if it is one of the split's.
func (s *split) blameNamed(err error) error {
	for _, p := range s.parts {
		if err != nil && p.peer != nil && strings.Contains(err.Error(), p.peer.id.String()+" ") {
			return p.peer.blame(err)
		}
	}
	return err
}
