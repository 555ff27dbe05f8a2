// Command consumer stands for a user's program: a test builds it in a module of its own, beside a model.
package main

import (
	"context"
	"embed"
	"fmt"
	"log"

	"github.com/runnel-ml/runnel"
)

//go:embed model
var files embed.FS

func main() {
	model, err := runnel.LoadFS(files, "model")
	if err != nil {
		log.Fatal(err)
	}
	out, err := model.Run(context.Background(), runnel.Tensors{"features": runnel.FromSlice([]float32{4, 3, 2}, 1, 3)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(out["score"])
}
