// Package monitoring holds named metrics: counters, gauges and histograms, split by labels.
package monitoring

import (
	"fmt"
	"slices"
	"sync"

	"github.com/runnel-ml/runnel/internal/status"
)

// Registry keeps the names of metrics apart. The zero value is empty. It is safe for concurrent use.
type Registry struct{ names sync.Map }

// Metric has a cell of type C for each combination of label values. It is safe for concurrent use.
type Metric[C any] struct {
	Name, Description string
	Labels            []string

	registry *Registry
	newCell  func() C
	mu       sync.Mutex
	cells    map[string]C
}

// New registers a metric, whose name must be free.
func New[C any](r *Registry, name, description string, labels []string, newCell func() C) (*Metric[C], error) {
	m := &Metric[C]{Name: name, Description: description, Labels: slices.Clone(labels), registry: r, newCell: newCell, cells: map[string]C{}}
	if _, taken := r.names.LoadOrStore(name, m); taken {
		return nil, status.Errorf(status.AlreadyExists, "there is already a metric named %q", name)
	}
	return m, nil
}

// Cell returns the cell for one value of each label, making it the first time.
func (m *Metric[C]) Cell(values ...string) (C, error) {
	if len(values) != len(m.Labels) {
		var none C
		return none, status.Invalidf("metric %q has %d labels, not %d", m.Name, len(m.Labels), len(values))
	}
	key := fmt.Sprintf("%q", values)
	m.mu.Lock()
	defer m.mu.Unlock()
	cell, found := m.cells[key]
	if !found {
		cell = m.newCell()
		m.cells[key] = cell
	}
	return cell, nil
}

// Close frees the metric's name, and gives up its cells.
func (m *Metric[C]) Close() []C {
	m.registry.names.CompareAndDelete(m.Name, m)
	m.mu.Lock()
	defer m.mu.Unlock()
	cells := make([]C, 0, len(m.cells))
	for _, cell := range m.cells {
		cells = append(cells, cell)
	}
	clear(m.cells)
	return cells
}
