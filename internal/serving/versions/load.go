package versions

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/infer"
	"github.com/runnel-ml/runnel/internal/status"
)

// failure is why a version did not load, and what its files were then.
type failure struct {
	err   error
	files fingerprint
	tries int
	at    time.Time
}

func (m *Manager) forgetFailures(t *tracked, except []infer.Source) {
	for path := range t.failures {
		if !slices.ContainsFunc(except, func(s infer.Source) bool { return s.Path == path }) {
			delete(t.failures, path)
			m.options.Servable.Metrics.ForgetVersion(path)
		}
	}
}

// ensure returns a version that is serving, and loads it if need be.
func (m *Manager) ensure(ctx context.Context, t *tracked, source infer.Source) (*Version, error) {
	if v := t.find(source.Version); v != nil && v.source == source {
		return v, nil
	}
	files, last := fingerprintOf(source.Path), t.failures[source.Path]
	if last == nil || last.files != files {
		last = &failure{files: files}
	} else if last.tries > m.options.Retries || time.Since(last.at) < m.options.RetryAfter {
		return nil, last.err
	}
	m.setState(t, source.Version, servingpb.ModelVersionStatus_LOADING, nil)
	log := m.options.Servable.Log.With("model", source.Name, "version", source.Version, "path", source.Path)
	servable, took, err := m.load(ctx, source, files, len(t.serving) > 0)
	if err != nil {
		if errors.Is(err, ErrNotYet) {
			log.Info("version is still changing")
		} else if ctx.Err() == nil {
			log.Error("version failed to load", "error", err)
		}
		m.setState(t, source.Version, servingpb.ModelVersionStatus_END, err)
		t.failures[source.Path] = &failure{err, files, last.tries + 1, time.Now()}
		return nil, err
	}
	delete(t.failures, source.Path)
	v := &Version{Servable: servable, source: source}
	others := slices.DeleteFunc(slices.Clone(t.serving), func(other *Version) bool { return other.source.Version == source.Version })
	m.publish(t, append(others, v), t.labels)
	log.Info("version available", "took", took)
	return v, nil
}

func (m *Manager) setState(t *tracked, version int64, state servingpb.ModelVersionStatus_State, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	t.note(describe(version, state, err))
}

// load fails if a version's files change meanwhile, since some, such as a vocabulary, have no checksum to show that they are whole.
func (m *Manager) load(ctx context.Context, source infer.Source, files fingerprint, replacing bool) (*infer.Servable, time.Duration, error) {
	start := time.Now()
	loading, stop := m.untilChanged(ctx, source.Path, files)
	servable, err := infer.Load(loading, source, m.options.Servable, replacing)
	took := time.Since(start)
	stop()
	if replacing || err != nil {
		select {
		case <-time.After(m.options.Settle - took):
		case <-ctx.Done():
		}
	}
	if fingerprintOf(source.Path) != files {
		if err == nil {
			_ = servable.Close()
		}
		servable, err = nil, status.Errorf(status.Unavailable, "%w: the files in %s are still changing", ErrNotYet, source.Path)
	}
	m.options.Servable.Metrics.Load(source.Path, took, err)
	return servable, took, err
}

// untilChanged returns a context that also ends when the files at a path change. A load holds up all
// other changes, so one that would never end, such as a warm-up that loops, must at least go with its folder.
func (m *Manager) untilChanged(ctx context.Context, path string, files fingerprint) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(m.options.Recheck); ; { // there are none for zero
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if fingerprintOf(path) != files {
				cancel()
			}
		}
	}()
	return ctx, cancel
}
