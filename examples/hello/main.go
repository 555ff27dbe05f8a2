// Hello is the program of the README. Run it from the root of the repository.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/runnel-ml/runnel"
)

func main() {
	model, err := runnel.Load("testdata/grader") // or LoadFS, for an embedded folder
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	features := runnel.FromSlice([]float32{4, 3, 2}, 1, 3)
	out, err := model.Run(context.Background(), runnel.Tensors{"features": features})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(runnel.Data[float32](out["score"])) // [16.5] <nil>
}
