// Package list holds TensorList, TensorArray, Stack, Optional and TensorMap.
package list

import "github.com/runnel-ml/runnel/internal/kernel"

// Register adds the family's ops.
func Register(r *kernel.Registry) {
	r.Add(itemOps()...)
	r.Add(bulkOps()...)
	r.Add(arrayOps()...)
	r.Add(stackOps()...)
	r.Add(optionalOps()...)
	r.Add(mapOps()...)
}
