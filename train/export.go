package train

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/binding"
	"github.com/runnel-ml/runnel/internal/savedmodel"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
	"github.com/runnel-ml/runnel/tensorflow/op"
)

// Signature is one way to run an exported model.
type Signature struct {
	// Key is "serving_default" if it is empty.
	Key string
	// Function must have declared inputs, whose names become the signature's.
	Function *op.Function
	// Outputs names the function's results, in order.
	Outputs []string
}

// Export writes a SavedModel with the present values of the variables. Those that a signature uses are
// saved whether they are listed or not: the others get the paths "variables/0", "variables/1" and so on.
// If it fails or is interrupted, a model that was in dir before stays whole. s must be eager.
func Export(s *op.Scope, dir string, variables Variables, signatures ...Signature) error {
	content, err := assemble(s, variables, signatures)
	return write(content, err, dir)
}

func assemble(s *op.Scope, variables Variables, signatures []Signature) (*savedmodel.Content, error) {
	taken := snapshot{}
	values, err := taken.takeAll(s, variables)
	if err != nil {
		return nil, err
	}
	if len(signatures) == 0 {
		return nil, status.Invalidf("a model needs at least one signature")
	}
	exported, number := make([]savedmodel.Signature, len(signatures)), 0
	for i, signature := range signatures {
		var used []*binding.Variable
		if exported[i], used, err = signature.trace(); err != nil {
			return nil, fmt.Errorf("signature %q: %w", exported[i].Key, err)
		}
		for _, v := range used {
			listed := taken[(*op.Variable)(v)] != nil
			value, err := taken.take(s, (*op.Variable)(v))
			if err != nil {
				return nil, err
			}
			for ; !listed; number++ {
				if path := "variables/" + strconv.Itoa(number); values[path] == nil {
					values[path], listed = value, true
				}
			}
			exported[i].Variables = append(exported[i].Variables, value)
		}
	}
	return savedmodel.Export(values, exported)
}

// trace returns the signature without its variables, and those.
func (s Signature) trace() (savedmodel.Signature, []*binding.Variable, error) {
	result := savedmodel.Signature{Key: cmp.Or(s.Key, "serving_default")}
	if s.Function == nil {
		return result, nil, status.Invalidf("it has no function")
	}
	traced, err := (*binding.Function)(s.Function).Export()
	if err != nil {
		return result, nil, err
	}
	if len(s.Outputs) != len(traced.Outputs) {
		return result, nil, status.Invalidf("it names %d outputs, but its function returns %d", len(s.Outputs), len(traced.Outputs))
	}
	result.Def, result.Library = traced.Def, traced.Library
	for _, input := range traced.Inputs {
		result.Inputs = append(result.Inputs, savedmodel.Port(input))
	}
	for i, output := range traced.Outputs {
		output.Name = s.Outputs[i]
		result.Outputs = append(result.Outputs, savedmodel.Port(output))
	}
	return result, traced.Variables, nil
}

// ExportModel writes a loaded model with the present values of its variables. Its graph, objects, assets and
// Keras metadata are copied unchanged from the folder that it was loaded from, which dir may be.
// If it fails or is interrupted, a model that was in dir before stays whole. s must be eager.
func ExportModel(s *op.Scope, dir string, model *op.Model) error {
	content, err := rewrite(s, (*binding.Model)(model))
	return write(content, err, dir)
}

func rewrite(s *op.Scope, model *binding.Model) (*savedmodel.Content, error) {
	if err := model.Check(); err != nil {
		return nil, err
	}
	byNode, used := Variables{}, map[*binding.Variable]bool{}
	for _, v := range model.Variables() {
		_, _, used[v] = v.State().Describe()
	}
	for _, node := range model.MetaGraph().GetGraphDef().GetNode() {
		if v := model.Variable(node.Name); used[v] {
			byNode[node.Name] = (*op.Variable)(v)
		}
	}
	values, err := snapshot{}.takeAll(s, byNode)
	if err != nil {
		return nil, err
	}
	own, err := vfs.Confine(model.File().Path)
	if err != nil {
		return nil, err
	}
	return model.File().Rewrite(model.MetaGraph(), own, values)
}

func write(content *savedmodel.Content, err error, dir string) error {
	if err == nil && dir == "" {
		err = status.Invalidf("the folder's name is empty")
	}
	if err == nil {
		dir, err = vfs.Abs(dir)
	}
	if err != nil {
		return binding.Error(err)
	}
	if target, err := filepath.EvalSymlinks(dir); err == nil { // replace the model, not a link to it
		dir = target
	}
	return binding.Error(content.Write(vfs.System{}, strings.TrimSuffix(dir, "/")))
}

// Trainable returns the floating-point variables of a model that it does not mark as fixed, as
// it does the moving statistics of a batch normalisation.
func Trainable(model *op.Model) (variables []*op.Variable) {
	for _, v := range model.Variables() {
		if isTrainable(v) {
			variables = append(variables, v)
		}
	}
	return variables
}
