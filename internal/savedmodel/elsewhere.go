package savedmodel

import (
	"fmt"

	"github.com/runnel-ml/runnel/internal/format/bundle"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// RunElsewhere is Run for a session in another process, which must find the model's files at the same paths.
// run is given the values of the feeds that Request lists.
func (s *Startup) RunElsewhere(run func(feeds []*tensor.Tensor, target string) error) error {
	var feeds []*tensor.Tensor
	for _, name := range s.Request().Feeds {
		feeds = append(feeds, s.feeds[name])
	}
	if s.restore != "" && exists(s.file.files, bundle.IndexName(s.prefix)) {
		if err := run(feeds, s.restore); err != nil {
			return fmt.Errorf("restoring variables: %w", err)
		}
	}
	if s.init != "" {
		if err := run(feeds, s.init); err != nil {
			return fmt.Errorf("running the init op: %w", err)
		}
	}
	return nil
}
