package tfjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/runnel-ml/runnel/internal/limits"
	"github.com/runnel-ml/runnel/internal/model"
	"github.com/runnel-ml/runnel/internal/pb"
	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/tensor"
)

// typeNames has a signature for each list of types, such as "float32 string", with inputs a, b and so on.
type typeNames struct{}

var typesByName = func() map[string]tensor.DType {
	types := map[string]tensor.DType{}
	for _, dtype := range tensor.DTypes() {
		types[dtype.String()] = dtype
	}
	return types
}()

var oneFloat = []model.Port{{Key: "a", DType: tensor.Float32}}

func (typeNames) Inputs(signature string) (inputs []model.Port, err error) {
	if signature == "" {
		return oneFloat, nil
	}
	for i, name := range strings.Fields(signature) {
		if typesByName[name] == tensor.Invalid || i > 20 {
			return nil, status.Invalidf("no such signature")
		}
		inputs = append(inputs, model.Port{Key: string(rune('a' + i)), DType: typesByName[name]})
	}
	return inputs, nil
}

var seeds = []string{
	`{"instances": [[1, -2.5e-3], [NaN, -Infinity]], "unused": {"a": [true, null, "\u00e9"]}}`,
	`{"inputs": {"a": [[], []], "c": 1}}`,
	`{"instances": [{"a": 9223372036854775807, "b": ["x", {"b64": "/w=="}]}], "signature_name": "int64 string"}`,
	`{"signature_name": "bool uint8 float16 float64 qint8", "inputs": {"a": true, "b": [255], "c": 0.1, "d": 1e300, "e": -3}}`,
	`{"signature_name": "string", "inputs": "\ud83d\ude00\t\"\\"}`,
	`{"signature_name": "resource", "inputs": []}`,
	`{"context": {"a": [1, 2.5]}, "examples": [{"b": "x", "c": [true, 2]}, {"d": [], "e": {"b64": ""}}]}`,
}

// FuzzParse holds the parser to encoding/json's idea of syntax, and what it reads to what the writer writes.
func FuzzParse(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		p := Parser{Limit: 1 << 20}
		standard := !bytes.Contains(text, []byte("NaN")) && !bytes.Contains(text, []byte("Inf"))
		judge := func(err error) {
			switch code := status.CodeOf(err); {
			case err == nil && standard && !json.Valid(text):
				t.Fatal("invalid JSON was accepted")
			case err == nil:
			case code != status.InvalidArgument && code != status.Unimplemented && code != status.ResourceExhausted:
				t.Fatalf("%v has code %v", err, code)
			case strings.Contains(err.Error(), "invalid JSON at offset") && json.Valid(text) && !bytes.Contains(bytes.ToLower(text), []byte(`\ud`)) &&
				!bytes.Contains(text, []byte("invalid")):
				t.Fatalf("valid JSON was refused: %v", err)
			case !json.Valid(AppendError(nil, err)):
				t.Fatalf("%v makes invalid JSON", err)
			}
		}
		_, _, err := p.Examples(text)
		judge(err)
		request, err := p.Predict(text, typeNames{})
		if judge(err); err != nil {
			return
		}
		for _, feed := range request.Feeds {
			if feed == nil || feed.DType().IsComplex() || feed.Rank() >= maxDepth-2 {
				continue
			}
			written, err := AppendPredictions(nil, oneFloat, []*tensor.Tensor{feed}, false)
			if err != nil {
				t.Fatal(err)
			}
			if most := answerBytes(oneFloat, []*tensor.Tensor{feed}, false); len(written) > most {
				t.Fatalf("%s is longer than %d bytes", written, most)
			}
			written = bytes.Replace(written, []byte(`"outputs"`), fmt.Appendf(nil, `"signature_name":"%v","inputs"`, feed.DType()), 1)
			again, err := (&Parser{Limit: p.Limit}).Predict(written, typeNames{})
			if err != nil {
				t.Fatalf("%s: %v", written, err)
			}
			want, _ := feed.Proto()
			if got, _ := again.Feeds[0].Proto(); !proto.Equal(got, want) {
				t.Fatalf("%v came back as %v, through %s", feed, again.Feeds[0], written)
			}
		}
	})
}

func checkNumber(t *testing.T, text string) {
	s, n := scanner{text: []byte(text)}, number{}
	read := s.number(&n) && s.at == len(text)
	want, _ := strconv.ParseFloat(text, 64)
	if valid := json.Valid(s.text) && strings.Trim(text, "0123456789+-.eE") == ""; read != valid && !strings.ContainsAny(text, "NI") {
		t.Fatalf("%q: read is %t", text, read)
	} else if !valid {
		return
	}
	if math.Float64bits(n.float64()) != math.Float64bits(want) || math.Float32bits(n.float32()) != math.Float32bits(float32(want)) {
		t.Fatalf("%q: got %v and %v, want %v", text, n.float64(), n.float32(), want)
	}
	for _, bits := range []int{8, 32, 64} {
		signed, err := strconv.ParseInt(text, 10, bits)
		if got, ok := n.integer(bits, true); ok != (err == nil) || ok && int64(got) != signed {
			t.Fatalf("%q as int%d: got %d, %t", text, bits, got, ok)
		}
		unsigned, err := strconv.ParseUint(text, 10, bits)
		if got, ok := n.integer(bits, false); text != "-0" && (ok != (err == nil) || ok && got != unsigned) {
			t.Fatalf("%q as uint%d: got %d, %t", text, bits, got, ok)
		}
	}
}

func FuzzNumber(f *testing.F) {
	for seed := range strings.FieldsSeq(`0 -0 01 - 1. .5 1e 1e+ +1 -129 255 1E5 0.000000000000000000000000000001 1e-46 3.5e38 1e999 1e18446744073709551617
		18446744073709551615 18446744073709551616 -9223372036854775808 -9223372036854775809 0.12345678: 9007199254740993 16777217.000000001`) {
		f.Add(seed)
	}
	f.Fuzz(checkNumber)
}

// The hard cases for the quick path lie next to halfway between two floats.
func TestFloatsRoundAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		value := float32(random.NormFloat64() * math.Pow(10, float64(random.IntN(24)-12)))
		halfway := (float64(value) + float64(math.Nextafter32(value, 0))) / 2
		near := math.Float64frombits(math.Float64bits(halfway) + uint64(random.IntN(5)-2))
		checkNumber(t, strconv.FormatFloat(near, 'e', 15+random.IntN(4), 64))
		checkNumber(t, strconv.FormatFloat(float64(value), 'f', -1, 64))
		checkNumber(t, string(appendFloat32(nil, value)))
	}
}

func TestFeatureTypesFollowTheirSpelling(t *testing.T) {
	_, input, err := (&Parser{Limit: 1 << 20}).Examples([]byte(`{"examples": [{"i": [1, true], "f": [1, 2.5, 3], "s": "x", "none": []}]}`))
	got := new(pb.Example)
	if err != nil || proto.Unmarshal(input.GetExampleListWithContext().Examples[0], got) != nil {
		t.Fatal(err)
	}
	features := got.Features.Feature
	summary := fmt.Sprint(features["i"].GetInt64List().GetValue(), features["f"].GetFloatList().GetValue(), features["s"].GetBytesList().GetValue(), features["none"].Kind)
	if summary != "[1 1] [1 2.5 3] [[120]] <nil>" {
		t.Errorf("got %s", summary)
	}
}

func TestAnswersFitTheirEstimates(t *testing.T) {
	outputs := []model.Port{{Key: "\x00<"}, {Key: "b_bytes"}}
	for _, result := range []*tensor.Tensor{
		tensor.Vector[float32](-9999999e9, -1.2345678e-4, -1.17549435e-38), tensor.Vector(-2.2250738585072014e-308, -0.00012345678901234567),
		tensor.Vector[int8](-128), tensor.Vector[int32](math.MinInt32), tensor.Vector[int64](math.MinInt64), tensor.Vector(false),
		tensor.Vector("", "\xff", "a"), tensor.Vector(strings.Repeat("\x01<\x7f\u0080\u2028", 9)), tensor.Of([]bool{}, 3, 2, 0), tensor.Of([]bool{false}, 1, 1, 1, 1),
	} {
		for _, rows := range []bool{false, true} {
			for _, results := range [][]*tensor.Tensor{{result}, {result, result}} {
				most := answerBytes(outputs, results, rows)
				if text, err := AppendPredictions(nil, outputs, results, rows); err != nil || len(text) > most {
					t.Errorf("got %s, %v; want at most %d bytes", text, err, most)
				}
			}
		}
	}
}

func TestAnAnswerThatCannotFitIsRefused(t *testing.T) {
	const rows = 1 << 20
	outputs := []model.Port{{Key: "a"}, {Key: strings.Repeat("b", limits.Capacity()/rows+1)}}
	result := tensor.Vector(make([]bool, rows)...)
	if _, err := AppendPredictions(nil, outputs, []*tensor.Tensor{result, result}, true); status.CodeOf(err) != status.ResourceExhausted {
		t.Errorf("got %v", err)
	}
}

func image() []float32 {
	pixels := make([]float32, 224*224*3)
	for i := range pixels {
		pixels[i] = rand.Float32()
	}
	return pixels
}

// BenchmarkParse reads an image as Python writes it, with 17 digits to a number.
func BenchmarkParse(b *testing.B) {
	var rows [224][224][3]float64
	for i, pixel := range image() {
		rows[i/3/224][i/3%224][i%3] = float64(pixel)
	}
	text, _ := json.Marshal(map[string][][224][224][3]float64{"instances": {rows}})
	b.Run("tfjson", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		p := Parser{Limit: 1 << 30}
		for b.Loop() {
			if _, err := p.Predict(text, typeNames{}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("encoding-json", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		var request struct{ Instances [1][224][224][3]float32 }
		for b.Loop() {
			if err := json.Unmarshal(text, &request); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	results := []*tensor.Tensor{tensor.Of(image(), 1, 224, 224, 3)}
	var text []byte
	for b.Loop() {
		text, _ = AppendPredictions(text[:0], oneFloat, results, true)
	}
	b.SetBytes(int64(len(text)))
}
