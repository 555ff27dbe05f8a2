package tfjson

import (
	"bytes"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/pb/servingpb"
	"github.com/runnel-ml/runnel/internal/status"
)

// What the parts of an example take in memory, roughly, beside the bytes of its names and strings.
const (
	exampleCost = 48
	featureCost = 128
	numberCost  = 8
	stringCost  = 24
)

// Examples parses a request to :classify or :regress.
func (p *Parser) Examples(text []byte) (signature string, input *servingpb.Input, err error) {
	p.start(text)
	list := new(servingpb.Input_Examples)
	err = p.document(func(key []byte) (err error) {
		switch string(key) {
		case "signature_name":
			signature, err = p.signatureName()
		case "context":
			list.Context, err = p.example()
		case "examples":
			err = p.list(func(int) error {
				example, err := p.example()
				list.Examples = append(list.Examples, example)
				return err
			})
		default:
			return p.skip()
		}
		return atKey(key, err)
	})
	if err == nil && len(list.Examples) == 0 {
		err = status.Invalidf(`the request needs "examples", a list of at least one object`)
	}
	return signature, &servingpb.Input{Kind: &servingpb.Input_ExampleListWithContext{ExampleListWithContext: list}}, err
}

// example reads an object of features, and returns it as a serialized tf.Example.
func (p *Parser) example() ([]byte, error) {
	features, before := map[string]*pb.Feature{}, p.spent
	err := p.object(func(key []byte) error {
		if !utf8.Valid(key) {
			return status.Invalidf("the name of feature %q is not UTF-8", excerpt(key))
		}
		feature := new(pb.Feature)
		features[string(key)] = feature
		if err := p.spend(featureCost + len(key)); err != nil {
			return err
		}
		if p.peek() != '[' {
			return atKey(key, p.featureValue(feature))
		}
		return atKey(key, p.list(func(int) error { return p.featureValue(feature) }))
	})
	if err != nil {
		return nil, err
	}
	serialized, err := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.Example{Features: &pb.Features{Feature: features}})
	if err != nil {
		return nil, err
	}
	p.spent = before // only the serialized form stays
	return serialized, p.spend(exampleCost + len(serialized))
}

// featureValue adds a value to a feature. Its spelling gives its type: 1 is an integer, and 1.0 a float.
func (p *Parser) featureValue(feature *pb.Feature) error {
	var n number
	switch c := p.peek(); {
	case c == '"' || c == '{':
		text, err := p.stringValue()
		if err != nil {
			return err
		}
		if feature.Kind == nil {
			feature.Kind = &pb.Feature_BytesList{BytesList: new(pb.BytesList)}
		}
		list := feature.GetBytesList()
		if list == nil {
			return errMixedFeature()
		}
		list.Value = append(list.Value, bytes.Clone(text))
		return p.spend(stringCost + len(text))
	case p.word("true"):
		n = number{mantissa: 1, whole: true, short: true}
	case p.word("false"):
		n = number{whole: true, short: true}
	case !p.number(&n):
		return p.mismatch("a number, a string or a boolean")
	}
	if err := addNumber(feature, &n); err != nil {
		return err
	}
	return p.spend(numberCost)
}

func addNumber(feature *pb.Feature, n *number) error {
	// JavaScript writes 1.0 as 1, so one float makes floats of the whole list.
	if !n.whole && feature.GetFloatList() == nil && feature.GetBytesList() == nil {
		floats := new(pb.FloatList)
		for _, value := range feature.GetInt64List().GetValue() {
			floats.Value = append(floats.Value, float32(value))
		}
		feature.Kind = &pb.Feature_FloatList{FloatList: floats}
	} else if feature.Kind == nil {
		feature.Kind = &pb.Feature_Int64List{Int64List: new(pb.Int64List)}
	}
	switch kind := feature.Kind.(type) {
	case *pb.Feature_FloatList:
		kind.FloatList.Value = append(kind.FloatList.Value, n.float32())
	case *pb.Feature_Int64List:
		value, fits := n.integer(64, true)
		if !fits {
			return status.Invalidf("%s is outside the range of int64", excerpt(n.text))
		}
		kind.Int64List.Value = append(kind.Int64List.Value, int64(value))
	default:
		return errMixedFeature()
	}
	return nil
}

func errMixedFeature() error { return status.Invalidf("a feature cannot mix strings and numbers") }
