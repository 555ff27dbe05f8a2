package serving

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/runnel-ml/runnel/internal/serving/config"
	"github.com/runnel-ml/runnel/internal/serving/versions"
	"github.com/runnel-ml/runnel/internal/status"
)

// loadModels returns once every model has a version, or with a failure that waiting will not cure.
func (s *Server) loadModels() error {
	for {
		err := s.configure()
		if !errors.Is(err, versions.ErrNotYet) || !s.options.WaitForModels || s.options.PollFolders <= 0 {
			return err
		}
		if !s.sleep(s.options.PollFolders) {
			return status.FromContext(s.ctx)
		}
	}
}

// configure applies the options' one model, or else the configuration file if it has changed.
func (s *Server) configure() error {
	name := s.options.ConfigFile
	if name == "" {
		return s.models.Configure(s.ctx, config.OneModel(s.options.ModelName, s.options.BasePath))
	}
	text, err := config.ReadFile(name)
	if err != nil || s.configText != nil && bytes.Equal(text, s.configText) {
		return err
	}
	s.configText = nil
	models, err := config.ParseModels(name, text, s.options.Log)
	if err != nil {
		return err
	}
	if err := s.models.Configure(s.ctx, models); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.configText = text
	s.options.Log.Info("configuration applied", "file", name)
	return nil
}

// configWatcher returns a task that applies the configuration file, and logs a failure unless it is the same as the last.
func (s *Server) configWatcher() func() {
	var last string
	return func() {
		if err := s.configure(); err == nil {
			last = ""
		} else if err.Error() != last && s.ctx.Err() == nil {
			last = err.Error()
			s.options.Log.Error("the configuration is not fully applied", "error", err)
		}
	}
}
