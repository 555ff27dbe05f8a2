package runnel_test

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"image/png"
	"log"
	"os"
	"slices"

	"github.com/runnel-ml/runnel"
)

func Example() {
	model, err := runnel.Load("testdata/grader")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	features := runnel.FromSlice([]float32{1, 1, 1, 4, 3, 2}, 2, 3)
	out, err := model.Run(context.Background(), runnel.Tensors{"features": features})
	if err != nil {
		log.Panic(err)
	}
	scores, err := runnel.Data[float32](out["score"])
	fmt.Println(scores, err)
	fmt.Println(out["passed"])
	// Output:
	// [6.5 16.5] <nil>
	// bool[2]{false true}
}

//go:embed testdata/grader
var embedded embed.FS

func ExampleLoadFS() {
	model := must(runnel.LoadFS(embedded, "testdata/grader", runnel.WithThreads(1)))
	defer model.Close()

	rankWords := must(model.Signature("rank_words"))
	fmt.Println(rankWords.Run(context.Background(), runnel.Tensors{"words": runnel.FromStrings("good", "poor", "other")}))
	// Output: map[rank:int64[3]{2 0 -1}] <nil>
}

func ExampleModel_Signatures() {
	model := must(runnel.Load("testdata/grader"))
	defer model.Close()

	for _, signature := range model.Signatures() {
		input := signature.Inputs()[0]
		fmt.Println(signature.Key(), "takes", input.Name, input.DType, input.Shape)
	}
	// Output:
	// grade_examples takes examples string [-1]
	// rank_words takes words string [-1]
	// serving_default takes features float32 [-1 3]
}

func ExampleFromImage() {
	model := must(runnel.Load("testdata/digits"))
	defer model.Close()
	file := must(os.Open("testdata/digit.png"))
	defer file.Close()

	input := must(model.Signature("")).Inputs()[0]
	pixels := runnel.FromImage(must(png.Decode(file)), input, 0, 1)
	out := must(model.Run(context.Background(), runnel.Tensors{input.Name: pixels}))
	scores := must(runnel.Data[float32](out["scores"]))
	fmt.Println(pixels.Shape(), "shows a", slices.Index(scores, slices.Max(scores)))
	// Output: [1 28 28 1] shows a 7
}

func ExampleFromExamples() {
	model := must(runnel.Load("testdata/grader"))
	defer model.Close()

	examples := runnel.FromExamples(runnel.Example{
		"features": runnel.FloatFeature(4, 3, 2),
		"name":     runnel.StringFeature("first"),
		"year":     runnel.IntFeature(2),
	})
	grade := must(model.Signature("grade_examples"))
	fmt.Println(grade.Run(context.Background(), runnel.Tensors{"examples": examples}, "score"))
	// Output: map[score:float32[1]{16.5}] <nil>
}

func ExampleError() {
	model := must(runnel.Load("testdata/grader"))
	defer model.Close()

	_, err := model.Run(context.Background(), runnel.Tensors{"features": runnel.FromSlice([]float64{1, 2}, 1, 2)})
	fmt.Println(errors.Is(err, runnel.InvalidArgument), err)

	grade := must(model.Signature("grade_examples"))
	_, err = grade.Run(context.Background(), runnel.Tensors{"examples": runnel.FromExamples(runnel.Example{})})
	if failure, ok := errors.AsType[*runnel.Error](err); ok {
		fmt.Println(failure.Code, "in", failure.Op)
	}
	// Output:
	// true input "features" must be float32 [?,3], but is float64 [1,2]
	// INVALID_ARGUMENT in ParseExampleV2
}

// must keeps the examples short. A real program returns the error.
func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}
