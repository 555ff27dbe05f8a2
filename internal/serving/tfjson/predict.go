package tfjson

import (
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/serving/quota"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// Signatures says what a model takes.
type Signatures interface {
	// Inputs returns the inputs of a signature, sorted by key. The empty name means the default.
	Inputs(signature string) ([]model.Port, error)
}

// Predict is a request to :predict.
type Predict struct {
	Signature string
	// Rows says that the request has "instances", so that the answer must have "predictions".
	Rows bool
	// Feeds has a tensor for each input of the signature, or nil for one that was not given.
	// They are valid until the Parser is used again.
	Feeds []*tensor.Tensor
}

// Parser reads requests, one at a time, and reuses its memory.
type Parser struct {
	// Limit is the most bytes that the tensors of a request may take.
	Limit int
	// Account is charged for them as they grow. It may be nil.
	Account *quota.Account

	scanner
	spent, paid int
	inputs      []model.Port
	columns     []column
}

// Release drops what the last request refers to, and returns the bytes that the parser still holds.
func (p *Parser) Release() (held int) {
	p.text, p.inputs = nil, nil
	all := p.columns[:cap(p.columns)]
	for i := range all {
		all[i].strings = nil
		held += cap(all[i].numbers)
	}
	return held
}

func (p *Parser) start(text []byte) {
	const prepaid = quota.Overhead / 4
	p.scanner, p.spent, p.paid = scanner{text: text}, 0, min(p.Limit, prepaid)
}

func (p *Parser) spend(bytes int) error {
	if p.spent += bytes; p.spent <= p.paid {
		return nil
	}
	return p.pay()
}

// pay charges a quarter more than is spent, as append allocates.
func (p *Parser) pay() error {
	if p.spent > p.Limit {
		return quota.TooLarge("its tensors", p.Limit)
	}
	more := p.spent + min(p.spent/4, p.Limit-p.spent) - p.paid
	if err := p.Account.Take(more); err != nil {
		return err
	}
	p.paid += more
	return nil
}

// Predict parses a request to :predict.
func (p *Parser) Predict(text []byte, signatures Signatures) (request Predict, err error) {
	p.start(text)
	var (
		tensors  scanner // at the value of "instances" or "inputs"
		parsedAs string
		failure  error
	)
	err = p.document(func(key []byte) (err error) {
		switch string(key) {
		case "signature_name":
			request.Signature, err = p.signatureName()
			return atKey(key, err)
		case "instances", "inputs":
			if tensors.text != nil {
				return status.Invalidf(`a request has either "instances" or "inputs", and only once`)
			}
			// The signature's name may come later, so a failure here is not final.
			request.Rows, tensors, parsedAs = string(key) == "instances", p.scanner, request.Signature
			if failure = p.tensors(&request, signatures); failure == nil {
				return nil
			}
			p.scanner = tensors
		}
		return p.skip()
	})
	switch {
	case err != nil:
		return request, err
	case tensors.text == nil:
		return request, status.Invalidf(`the request has neither "instances" nor "inputs"`)
	case parsedAs != request.Signature:
		p.scanner = tensors
		failure = p.tensors(&request, signatures)
	}
	return request, failure
}

func (s *scanner) signatureName() (string, error) {
	if s.peek() != '"' {
		return "", s.mismatch("a string")
	}
	name, err := s.quoted()
	return string(name), err
}

func (p *Parser) tensors(request *Predict, signatures Signatures) (err error) {
	if p.inputs, err = signatures.Inputs(request.Signature); err != nil {
		return err
	}
	p.spent, p.columns = 0, slices.Grow(p.columns[:0], len(p.inputs))[:len(p.inputs)]
	for i := range p.inputs {
		p.columns[i].reset(p.inputs[i].DType)
	}
	if request.Rows {
		err = atKey([]byte("instances"), p.rows())
	} else {
		err = atKey([]byte("inputs"), p.whole())
	}
	request.Feeds = make([]*tensor.Tensor, len(p.inputs))
	for i := 0; i < len(p.inputs) && err == nil; i++ {
		if p.columns[i].given > 0 {
			request.Feeds[i], err = p.columns[i].tensor()
		}
	}
	return err
}

func (p *Parser) atNames() bool { return p.peek() == '{' && !p.atBytes() }

// whole reads the columnar form: a value for the only input, or an object of values by name.
func (p *Parser) whole() error {
	if !p.atNames() {
		return p.unnamed(0)
	}
	return p.object(func(key []byte) error {
		if c := p.column(key); c != nil {
			return atKey(key, p.named(c, 0, 0))
		}
		return p.skip() // as TensorFlow Serving does, in this form alone
	})
}

// rows reads the row form: a list of values for the only input, or of objects of values by name.
func (p *Parser) rows() error {
	for i := range p.columns {
		p.columns[i].shape = append(make(tensor.Shape, 0, 4), tensor.Unknown)
	}
	count, hasNames := 0, false
	err := p.list(func(row int) error {
		if count++; row == 0 {
			hasNames = p.atNames()
		}
		if hasNames {
			return p.namedRow(row)
		}
		return p.unnamed(1)
	})
	if err == nil && count == 0 {
		return status.Invalidf("the list is empty")
	}
	for i := range p.columns {
		p.columns[i].shape[0] = count
	}
	return err
}

func (p *Parser) namedRow(row int) error {
	err := p.object(func(key []byte) error {
		c := p.column(key)
		if c == nil {
			return status.Invalidf("the signature has no input %q; its inputs are %s", excerpt(key), p.inputNames())
		}
		return atKey(key, p.named(c, 1, row))
	})
	for i := 0; i < len(p.columns) && err == nil; i++ {
		if given := p.columns[i].given; given > 0 && given <= row {
			err = status.Invalidf("input %q is missing", p.inputs[i].Key)
		}
	}
	return err
}

func (p *Parser) named(c *column, axis, row int) error {
	switch c.given++; {
	case c.given > row+1:
		return status.Invalidf("the key is given twice")
	case c.given <= row:
		return status.Invalidf("the earlier instances lack this key")
	}
	return p.value(c, axis)
}

func (p *Parser) unnamed(axis int) error {
	if len(p.columns) != 1 {
		return p.mismatch("an object that names the signature's inputs (" + p.inputNames() + ")")
	}
	p.columns[0].given++
	return p.value(&p.columns[0], axis)
}

func (p *Parser) column(key []byte) *column {
	i, found := slices.BinarySearchFunc(p.inputs, string(key), func(input model.Port, key string) int { return strings.Compare(input.Key, key) })
	if !found {
		return nil
	}
	return &p.columns[i]
}

func (p *Parser) inputNames() string {
	names := make([]string, len(p.inputs))
	for i, input := range p.inputs {
		names[i] = strconv.Quote(input.Key)
	}
	return "[" + strings.Join(names, ", ") + "]"
}
