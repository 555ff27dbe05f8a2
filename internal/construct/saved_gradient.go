package construct

import (
	"slices"

	"github.com/runnel-ml/runnel/internal/grad"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
)

// gradientTypeAttr, on the IdentityN that tf.custom_gradient adds, is the key of its gradient function.
const gradientTypeAttr = "_gradient_op_type"

// The schemas leave these fields out, since only gradients need them.
const (
	registeredField       = 3  // of FunctionDefLibrary
	gradientFunctionField = 1  // of RegisteredGradient
	gradientTypeField     = 2  // of RegisteredGradient
	objectsField          = 1  // of SavedObjectGraph
	capturedField         = 12 // of SavedObject
	tensorNameField       = 1  // of CapturedTensor
	tensorFunctionField   = 2  // of CapturedTensor
	resultsField          = 4  // of SavedConcreteFunction
	noneField             = 1  // of StructuredValue
	tensorSpecField       = 33 // of StructuredValue
	listField             = 51 // of StructuredValue
	tupleField            = 52 // of StructuredValue
	itemsField            = 1  // of ListValue and TupleValue
)

// savedGradient is a custom gradient that a SavedModel holds for a node in one of its functions.
type savedGradient struct {
	model    *pb.MetaGraphDef
	function *Function
	owner    string // the function that has the node
	body     *Body  // made from that
}

// restoreGradients gives the nodes of a body the custom gradients that were saved with its function.
func (s site) restoreGradients(b *Body) {
	if s.scope == nil || s.scope.model == nil {
		return
	}
	var registered []pb.Raw
	for _, n := range b.nodes {
		key := n.bound.Attr.String(gradientTypeAttr)
		if n.op != "IdentityN" || key == "" {
			continue
		}
		if registered == nil {
			registered = pb.Undeclared(s.scope.model.GetGraphDef().GetLibrary()).All(registeredField)
		}
		for _, entry := range registered {
			if string(entry.Get(gradientTypeField)) != key {
				continue
			}
			if f := s.scope.find(string(entry.Get(gradientFunctionField))); f != nil {
				n.backward = savedGradient{s.scope.model, f, s.Name(), b}.backward
			}
		}
	}
}

func (s savedGradient) backward(b grad.Builder, op *grad.Operation, upstream []grad.Gradient, _ []bool) []grad.Gradient {
	var args []grad.Value
	for i, gradient := range upstream {
		args = append(args, denseOrZeros(b, gradient, op.Outputs[i]))
	}
	saved := s.model.GetObjectGraphDef().GetConcreteFunctions()[s.function.Name()]
	for _, object := range saved.GetBoundInputs() {
		captured, err := s.captured(object)
		if err != nil {
			b.Fail(op.Node.Blame(err))
			return nil
		}
		args = append(args, captured)
	}
	results := Call(b, s.function, args...)

	// The function returns only the gradients that are not None, and a sparse one as three tensors.
	structure := pb.Undeclared(saved).Get(resultsField)
	var gradients []grad.Gradient
	next := 0
	for _, item := range append(structure.Get(listField).All(itemsField), structure.Get(tupleField).All(itemsField)...) {
		switch {
		case item.Get(noneField) != nil:
			gradients = append(gradients, grad.Gradient{})
		case item.Get(tensorSpecField) != nil:
			gradients, next = append(gradients, grad.Gradient{Values: nth(results, next)}), next+1
		default:
			sparse := grad.Gradient{Values: nth(results, next), Indices: nth(results, next+1), DenseShape: nth(results, next+2)}
			gradients, next = append(gradients, sparse), next+3
		}
	}
	if next != len(results) {
		b.Fail(op.Node.Blame(status.Invalidf("the results of its saved gradient, %q, are not as the model describes them", s.function.Name())))
	}
	return gradients
}

// captured finds an object that the gradient function uses: a tensor of the body, or one of its arguments.
func (s savedGradient) captured(object int32) (Output, error) {
	objects := pb.Undeclared(s.model.GetObjectGraphDef()).All(objectsField)
	if 0 <= object && int(object) < len(objects) {
		if tensor := objects[object].Get(capturedField); string(tensor.Get(tensorFunctionField)) == s.owner {
			return s.body.Output(string(tensor.Get(tensorNameField)))
		}
	}
	bound := s.model.GetObjectGraphDef().GetConcreteFunctions()[s.owner].GetBoundInputs()
	if i := slices.Index(bound, object); i >= 0 && len(bound) <= len(s.body.params) {
		return s.body.params[len(s.body.params)-len(bound)+i], nil
	}
	return Output{}, status.Errorf(status.Unimplemented, "its saved gradient, %q, uses a value from outside function %q", s.function.Name(), s.owner)
}
