package binding

import (
	"context"
	"errors"
	"sync"

	"github.com/runnel-ml/runnel/internal/eager"
	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/kernel"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/session"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
	"github.com/runnel-ml/runnel/internal/vfs"
)

const defaultSignature = "serving_default"

// Model is behind op.Model.
type Model struct {
	file       *savedmodel.File
	meta       *pb.MetaGraphDef
	session    *session.Session
	env        *kernel.Env
	signatures []*Signature
	variables  map[string]*Variable  // by node
	resources  map[string]grad.Value // the handles that nodes make, by node
	used       []*Variable
	relinker   func() (*relinker, error)

	mu     sync.Mutex
	traces map[string]*lifted // by signature and inputs; nil once the model is closed
}

// Signature is one way to call a model.
type Signature struct {
	Key, Method     string
	Inputs, Outputs []model.Port
}

// LoadModel loads a SavedModel, whose ops may read only its own folder while it starts.
func LoadModel(ctx context.Context, dir string, tags []string) (_ *Model, err error) {
	defer status.Recover(&err)
	m := &Model{variables: map[string]*Variable{}, resources: map[string]grad.Value{}, traces: map[string]*lifted{}}
	if m.file, err = savedmodel.ReadWhole(vfs.System{}, dir); err != nil {
		return nil, err
	}
	if m.meta, err = m.file.Choose(tags); err != nil {
		return nil, err
	}
	if len(savedmodel.SignatureKeys(m.meta)) == 0 {
		return nil, status.Invalidf("%s has no signatures to call", m.file.Path)
	}
	if m.file.Dir, err = vfs.Abs(m.file.Dir); err != nil {
		return nil, err
	}
	own, err := vfs.Confine(m.file.Path)
	if err != nil {
		return nil, err
	}
	m.env = kernel.NewEnv(own)
	if m.session, err = session.New(m.meta.GraphDef, session.Options{Env: m.env}); err != nil {
		return nil, err
	}
	if err := m.start(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.relinker = sync.OnceValues(func() (*relinker, error) {
		def, err := grad.LinkSaved(m.meta)
		if err != nil {
			return nil, err
		}
		return newRelinker(def.GetLibrary())
	})
	return m, nil
}

func (m *Model) start(ctx context.Context) error {
	startup, err := m.file.Startup(m.meta)
	if err != nil {
		return err
	}
	if err := startup.Run(ctx, m.session, m.env); err != nil {
		return err
	}
	g, needed := m.session.Graph(), map[string]bool{}
	for _, key := range savedmodel.SignatureKeys(m.meta) {
		def := m.meta.SignatureDef[key]
		s := &Signature{key, def.GetMethodName(), model.Ports(g, def.GetInputs()), model.Ports(g, def.GetOutputs())}
		m.signatures = append(m.signatures, s)
		nodes, _ := g.Select(request(s.Inputs, s.Outputs)) // a broken signature says why when it is called
		for _, node := range nodes {
			needed[node.Name] = true
		}
	}
	frozen := savedmodel.FixedVariables(m.meta, g)
	var others []string
	for _, node := range m.meta.GraphDef.GetNode() {
		if savedmodel.IsVariable(node) {
			if err := m.addVariable(node, frozen[node.Name], needed[node.Name]); err != nil {
				return err
			}
		} else if needed[node.Name] && makesHandle(g.Signature(node.Op)) {
			others = append(others, node.Name)
		}
	}
	return m.addResources(ctx, others)
}

func makesHandle(def *pb.OpDef) bool {
	outputs := def.GetOutputArg()
	return namesResource(def) && len(outputs) == 1 && tensor.DType(outputs[0].Type) == tensor.Resource
}

func (m *Model) addVariable(def *pb.NodeDef, frozen, needed bool) error {
	node, err := m.session.Graph().Bind(def.Name, def.Op, def.Attr)
	if err != nil {
		return err
	}
	state, err := m.env.Resources.Variable(node)
	if err != nil {
		return err
	}
	shape := node.Attr.Shape("shape")
	if _, dims, initialized := state.Describe(); initialized {
		shape = tensor.Ranked(dims...)
	}
	v := NewVariable(state.Name, state, node.Attr.Type("dtype"), shape)
	v.trainable = !frozen && (v.dtype.IsFloat() || v.dtype.IsComplex())
	for _, other := range m.used {
		if other.state == state {
			v, needed = other, false
		}
	}
	if m.variables[def.Name], m.resources[def.Name] = v, v.handle.Value(0); needed {
		m.used = append(m.used, v)
	}
	return nil
}

// addResources takes the handles of tables and the like from the session in which they were filled.
func (m *Model) addResources(ctx context.Context, nodes []string) error {
	if len(nodes) == 0 {
		return nil
	}
	handles, err := m.session.Run(ctx, nil, nodes, nil)
	for i, handle := range handles {
		m.resources[nodes[i]] = eager.NewHandle(handle)
	}
	return err
}

// Check returns an error if m is nil or zero.
func (m *Model) Check() error {
	if m == nil || m.session == nil {
		return status.Invalidf("there is no model: it is nil or was never loaded")
	}
	return nil
}

// File returns the file that the model came from.
func (m *Model) File() *savedmodel.File { return m.file }

// MetaGraph returns the graph that was loaded. The caller must not change it.
func (m *Model) MetaGraph() *pb.MetaGraphDef { return m.meta }

// Variable returns the variable that a node of the MetaGraph makes, or nil.
func (m *Model) Variable(node string) *Variable { return m.variables[node] }

// Variables returns those that the signatures use, in the graph's order. The caller must not change the slice.
func (m *Model) Variables() []*Variable { return m.used }

// Signatures returns the signatures, sorted by key. The caller must not change them.
func (m *Model) Signatures() []*Signature { return m.signatures }

// Signature returns a signature by key. The empty key means "serving_default", or the only one.
func (m *Model) Signature(key string) (*Signature, error) {
	if err := m.Check(); err != nil {
		return nil, err
	}
	for _, s := range m.signatures {
		if s.Key == key || key == "" && (s.Key == defaultSignature || len(m.signatures) == 1) {
			return s, nil
		}
	}
	return nil, status.Errorf(status.NotFound, "the model has no signature %q; its signatures are %q",
		key, Map(m.signatures, func(s *Signature) string { return s.Key }))
}

// Close closes the checkpoint and the model's other resources.
func (m *Model) Close() error {
	if err := m.Check(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.traces = nil
	return m.session.Close()
}
