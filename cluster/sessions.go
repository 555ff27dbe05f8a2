package cluster

import _ "github.com/runnel-ml/runnel/internal/cluster/master" // serves graph sessions, and turns on grpc:// targets
