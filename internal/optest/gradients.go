package optest

// DecodeGradients returns what a case of the gradient corpus has in place of outputs: the
// gradient given for each output, and that expected for each input. Either may be nil.
func (c Recorded) DecodeGradients() (upstream, gradients Tensors, err error) {
	if upstream, err = decodeTensors(c.Upstream); err != nil {
		return nil, nil, err
	}
	gradients, err = decodeTensors(c.Gradients)
	return upstream, gradients, err
}
