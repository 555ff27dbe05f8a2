// Package versions keeps loaded the versions of each model that its folder and its policy call for.
package versions

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/infer"
	"github.com/runnel-ml/runnel/internal/status"
)

// Options configures a Manager.
type Options struct {
	Servable infer.Options
	// Settle is how long a version's files must stay as they are before it may replace another.
	Settle time.Duration
	// Recheck is how often a load looks whether its files have changed, and so gives up. Zero means only at its end.
	Recheck time.Duration
	// A version that fails is tried again whenever its files change, and otherwise Retries times, RetryAfter apart.
	Retries    int
	RetryAfter time.Duration
	// EarlyLabels lets a configuration label a version that is not there yet.
	EarlyLabels bool
}

// Manager holds a server's models. It is safe for concurrent use.
type Manager struct {
	options   Options
	changing  sync.Mutex // held for the whole of a poll or a new configuration
	unloading sync.WaitGroup
	removed   []string // the models that are no longer configured, oldest first

	mu     sync.RWMutex // guards what requests see. It is never held during a load.
	models map[string]*tracked
}

// tracked is a model that is configured, or once was.
type tracked struct {
	serving   []*Version // highest first
	labels    map[string]int64
	history   map[int64]*servingpb.ModelVersionStatus // of the versions that are not serving; an entry is never changed
	unloading int                                     // how many versions still have requests or memory

	// Only the holder of Manager.changing uses these.
	config    *servingpb.ModelConfig // nil once the model is removed
	failures  map[string]*failure    // by path
	complaint string                 // the last one logged
}

// Version is a loaded version, which stays loaded while a request holds it.
type Version struct {
	*infer.Servable // nil once it is unloaded, so that nothing keeps its memory

	source infer.Source
	users  sync.WaitGroup
}

// Release ends a request's use of the version.
func (v *Version) Release() { v.users.Done() }

// New returns a manager with no models.
func New(options Options) *Manager { return &Manager{options: options, models: map[string]*tracked{}} }

func (t *tracked) find(version int64) *Version {
	for _, v := range t.serving {
		if v.source.Version == version {
			return v
		}
	}
	return nil
}

// resolve finds the model of a request, and its version if it chooses one. The caller holds the lock.
func (m *Manager) resolve(spec *servingpb.ModelSpec) (t *tracked, version int64, chosen bool, err error) {
	if spec.GetName() == "" {
		return nil, 0, false, status.Invalidf("the request names no model")
	}
	if t = m.models[spec.Name]; t == nil {
		return nil, 0, false, status.Errorf(status.NotFound, "there is no model %.100q", spec.Name)
	}
	switch choice := spec.VersionChoice.(type) {
	case *servingpb.ModelSpec_Version:
		return t, choice.Version.GetValue(), true, nil
	case *servingpb.ModelSpec_VersionLabel:
		if version, chosen = t.labels[choice.VersionLabel]; !chosen {
			return nil, 0, false, status.Invalidf("model %q has no version label %.100q", spec.Name, choice.VersionLabel)
		}
	}
	return t, version, chosen, nil
}

// Acquire returns the version that a request asks for. The caller must Release it.
func (m *Manager) Acquire(spec *servingpb.ModelSpec) (*Version, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	t, version, chosen, err := m.resolve(spec)
	switch {
	case err != nil:
		return nil, err
	case len(t.serving) == 0:
		return nil, status.Errorf(status.NotFound, "no version of model %q is loaded", spec.Name)
	case !chosen:
		version = t.serving[0].source.Version
	}
	v := t.find(version)
	if v == nil {
		return nil, status.Errorf(status.NotFound, "version %d of model %q is not loaded", version, spec.Name)
	}
	v.users.Add(1)
	return v, nil
}

// Status describes the version that a request asks for, or else all of a model's, highest first.
func (m *Manager) Status(spec *servingpb.ModelSpec) (*servingpb.GetModelStatusResponse, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	t, version, chosen, err := m.resolve(spec)
	if err != nil {
		return nil, err
	}
	states := maps.Clone(t.history)
	for _, v := range t.serving {
		states[v.source.Version] = describe(v.source.Version, servingpb.ModelVersionStatus_AVAILABLE, nil)
	}
	response := new(servingpb.GetModelStatusResponse)
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(states))) {
		if !chosen || number == version {
			response.ModelVersionStatus = append(response.ModelVersionStatus, states[number])
		}
	}
	switch {
	case len(response.ModelVersionStatus) > 0:
		return response, nil
	case chosen:
		return nil, status.Errorf(status.NotFound, "model %q has no version %d", spec.Name, version)
	}
	return nil, status.Errorf(status.NotFound, "model %q has no versions", spec.Name)
}

// Record counts a request and logs it. A name that no configuration gave is counted as "",
// so that clients cannot add series to the metrics.
func (m *Manager) Record(ctx context.Context, name, api, entrypoint string, start time.Time, err error) {
	took, level := time.Since(start), slog.LevelDebug
	m.mu.RLock()
	if m.models[name] == nil {
		name = ""
	}
	m.options.Servable.Metrics.Request(name, api, entrypoint, took, err)
	m.mu.RUnlock()
	code := status.CodeOf(err)
	if code == status.Internal || code == status.DataLoss || code == status.Unknown {
		level = slog.LevelError
	}
	if log := m.options.Servable.Log; log.Enabled(ctx, level) {
		log.Log(ctx, level, "request", "model", name, "api", api, "entrypoint", entrypoint, "took", took, "status", code.String(), "error", err)
	}
}

func describe(version int64, state servingpb.ModelVersionStatus_State, err error) *servingpb.ModelVersionStatus {
	health := &servingpb.StatusProto{ErrorCode: int32(status.CodeOf(err))}
	if err != nil {
		health.ErrorMessage = strings.ToValidUTF8(err.Error(), "\uFFFD")
	}
	return &servingpb.ModelVersionStatus{Version: version, State: state, Status: health}
}

// maxHistory is how many versions that are not serving a model's status lists.
const maxHistory = 32

// note records the state of a version that is not serving. The caller holds the lock.
func (t *tracked) note(state *servingpb.ModelVersionStatus) {
	if delete(t.history, state.Version); len(t.history) == maxHistory {
		delete(t.history, slices.Min(slices.Collect(maps.Keys(t.history))))
	}
	t.history[state.Version] = state
}

// publish gives requests new versions and labels, in one step, and unloads the versions that it leaves out.
func (m *Manager) publish(t *tracked, serving []*Version, labels map[string]int64) {
	slices.SortFunc(serving, func(a, b *Version) int { return cmp.Compare(b.source.Version, a.source.Version) })
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, v := range t.serving {
		if !slices.Contains(serving, v) {
			state := describe(v.source.Version, servingpb.ModelVersionStatus_UNLOADING, nil)
			t.note(state)
			t.unloading++
			m.unloading.Go(func() { m.unload(t, v, state) })
		}
	}
	t.serving, t.labels = serving, labels
}

// unload waits for a version's requests, frees it, and gives its memory back to the system.
func (m *Manager) unload(t *tracked, v *Version, unloading *servingpb.ModelVersionStatus) {
	v.users.Wait()
	source, err := v.source, v.Close()
	v.Servable = nil
	debug.FreeOSMemory()
	m.mu.Lock()
	t.unloading--
	if t.history[source.Version] == unloading {
		t.note(describe(source.Version, servingpb.ModelVersionStatus_END, err))
	}
	if again := t.find(source.Version); again == nil || again.source != source {
		m.options.Servable.Metrics.ForgetVersion(source.Path)
	}
	m.mu.Unlock()
	m.options.Servable.Log.Info("version unloaded", "model", source.Name, "version", source.Version)
}

// Close unloads every model, once its requests have ended.
func (m *Manager) Close() {
	m.changing.Lock()
	defer m.changing.Unlock()
	for _, t := range m.models {
		m.remove(t)
	}
	m.unloading.Wait()
}

func (m *Manager) remove(t *tracked) {
	t.config = nil
	m.forgetFailures(t, nil)
	m.publish(t, nil, nil)
}

// maxRemoved is how many models keep their status and their metrics after a configuration has left them out.
const maxRemoved = 32

// retire removes the models that are not listed, and forgets those that were removed longest ago.
func (m *Manager) retire(listed map[*tracked]bool) {
	m.removed = slices.DeleteFunc(m.removed, func(name string) bool { return listed[m.models[name]] })
	for name, t := range m.models {
		if !listed[t] && t.config != nil {
			m.remove(t)
			m.removed = append(m.removed, name)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	excess := len(m.removed) - maxRemoved
	m.removed = slices.DeleteFunc(m.removed, func(name string) bool {
		if excess <= 0 || m.models[name].unloading > 0 {
			return false
		}
		excess--
		delete(m.models, name)
		m.options.Servable.Metrics.ForgetModel(name)
		return true
	})
}
