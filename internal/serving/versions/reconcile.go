package versions

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/serving/infer"
	"github.com/runnel-ml/runnel/internal/status"
)

// ErrNotYet marks a failure that waiting may cure: a model's folder is missing, empty, or being written.
var ErrNotYet = errors.New("no version is ready")

// Configure makes the models those of a configuration, and returns once they are loaded.
//
// An invalid configuration changes nothing. Otherwise it stays in force, even if the error says that
// a model or a label has no version. Such an error is ErrNotYet only if all its causes are.
func (m *Manager) Configure(ctx context.Context, config *servingpb.ModelServerConfig) error {
	if err := validate(config); err != nil {
		return err
	}
	m.changing.Lock()
	defer m.changing.Unlock()
	var pending, failed []error
	listed := map[*tracked]bool{}
	for _, model := range config.ModelConfigList.Config {
		t := m.track(model.Name)
		t.config, listed[t] = model, true
		if err := m.reconcile(ctx, t); errors.Is(err, ErrNotYet) {
			pending = append(pending, err)
		} else if err != nil {
			failed = append(failed, err)
		}
	}
	m.retire(listed)
	if len(failed) > 0 {
		return errors.Join(failed...)
	}
	return errors.Join(pending...)
}

func validate(config *servingpb.ModelServerConfig) error {
	if config.GetModelConfigList() == nil {
		return status.Invalidf("the configuration has no model_config_list")
	}
	seen := map[string]bool{}
	for _, model := range config.ModelConfigList.Config {
		switch specific := model.ModelVersionPolicy.GetSpecific(); {
		case model.Name == "" || !utf8.ValidString(model.Name) || model.BasePath == "":
			return status.Invalidf("a model needs a name, in UTF-8, and a base_path, but has %q and %q", model.Name, model.BasePath)
		case seen[model.Name]:
			return status.Invalidf("model %q is listed twice", model.Name)
		case model.ModelPlatform != "" && model.ModelPlatform != "tensorflow":
			return status.Invalidf(`model %q has platform %q, but only "tensorflow" is served`, model.Name, model.ModelPlatform)
		case specific != nil && len(specific.Versions) == 0:
			return status.Invalidf("the specific policy of model %q lists no versions", model.Name)
		}
		seen[model.Name] = true
	}
	return nil
}

func (m *Manager) track(name string) *tracked {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.models[name] == nil {
		m.models[name] = &tracked{history: map[int64]*servingpb.ModelVersionStatus{}, failures: map[string]*failure{}}
	}
	return m.models[name]
}

// Poll looks at each model's folder, and loads and unloads versions to match. It logs what goes wrong.
func (m *Manager) Poll(ctx context.Context) {
	m.changing.Lock()
	defer m.changing.Unlock()
	for _, t := range m.models {
		if t.config != nil {
			_ = m.reconcile(ctx, t)
		}
	}
}

// reconcile brings one model in line with its configuration, and logs a failure unless it is the same as the last.
func (m *Manager) reconcile(ctx context.Context, t *tracked) error {
	wanted, err := m.loadWanted(ctx, t)
	if ctx.Err() != nil {
		return status.FromContext(ctx)
	}
	if err == nil { // otherwise what serves goes on serving
		err = m.switchTo(t, wanted)
	}
	if err == nil {
		t.complaint = ""
		return nil
	}
	if err.Error() != t.complaint {
		t.complaint = err.Error()
		m.options.Servable.Log.Warn("a model is not as configured", "model", t.config.Name, "serving", len(t.serving), "error", err)
	}
	return fmt.Errorf("model %q: %w", t.config.Name, err)
}

// loadWanted returns the versions that the policy calls for, and fails if none of them works.
// The latest policy passes over a version that does not load.
func (m *Manager) loadWanted(ctx context.Context, t *tracked) (wanted []*Version, err error) {
	found, err := discover(t.config.Name, t.config.BasePath)
	if err != nil {
		return nil, err
	}
	policy, most := t.config.ModelVersionPolicy, math.MaxInt
	if specific := policy.GetSpecific(); specific != nil {
		found = slices.DeleteFunc(found, func(s infer.Source) bool { return !slices.Contains(specific.Versions, s.Version) })
		if len(found) == 0 {
			return nil, status.Errorf(status.NotFound, "%w: %s has none of versions %v", ErrNotYet, t.config.BasePath, specific.Versions)
		}
	} else if policy.GetAll() == nil {
		most = int(min(max(policy.GetLatest().GetNumVersions(), 1), math.MaxInt32))
	}
	m.forgetFailures(t, found)
	var first error
	for i := 0; i < len(found) && len(wanted) < most && ctx.Err() == nil; i++ {
		v, err := m.ensure(ctx, t, found[i])
		if err == nil {
			wanted = append(wanted, v)
		} else if first == nil {
			first = fmt.Errorf("version %d: %w", found[i].Version, err)
		}
	}
	if len(wanted) == 0 {
		return nil, first
	}
	return wanted, nil
}

// switchTo moves the labels and unloads the versions that are not wanted.
// A label whose new version is not loaded stays on its old one, and keeps that loaded.
func (m *Manager) switchTo(t *tracked, wanted []*Version) (err error) {
	labels := maps.Clone(t.config.VersionLabels)
	for _, label := range slices.Sorted(maps.Keys(labels)) {
		version := labels[label]
		if slices.Contains(wanted, t.find(version)) {
			continue
		}
		old, existed := t.labels[label]
		stays := existed && old != version && t.find(old) != nil
		if stays {
			if labels[label] = old; !slices.Contains(wanted, t.find(old)) {
				wanted = append(wanted, t.find(old))
			}
		}
		if stays || !m.options.EarlyLabels {
			err = errors.Join(err, status.Errorf(status.FailedPrecondition, "label %q names version %d, which is not loaded", label, version))
		}
	}
	m.publish(t, wanted, labels)
	return err
}
