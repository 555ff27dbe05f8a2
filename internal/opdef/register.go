package opdef

import (
	"sync"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// registered maps the names of users' ops to their signatures.
var registered sync.Map

func lookupRegistered(name string) *pb.OpDef {
	if def, found := registered.Load(name); found {
		return def.(*pb.OpDef)
	}
	return nil
}

// Register adds a signature that came from Spec.Parse. It is safe for concurrent use.
func Register(def *pb.OpDef) error {
	if Lookup(def.Name) == nil {
		if _, taken := registered.LoadOrStore(def.Name, def); !taken {
			return nil
		}
	}
	return status.Errorf(status.AlreadyExists, "there is already an op named %s", def.Name)
}
