package extend_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"strings"

	"github.com/runnel-ml/runnel"
	"github.com/runnel-ml/runnel/extend"
)

// shelf serves shelf://NAME from a folder.
type shelf struct{ root *os.Root }

func onShelf(name string) string { return "./" + strings.TrimPrefix(name, "shelf://") }

func (s shelf) Open(name string) (io.ReaderAt, int64, error) {
	file, err := s.root.Open(onShelf(name))
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, info.Size(), nil
}

func (s shelf) List(dir string) ([]string, error) {
	folder, err := s.root.Open(onShelf(dir))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(0)
}

func (s shelf) Create(name string) (io.WriteCloser, error) { return s.root.Create(onShelf(name)) }
func (s shelf) Stat(name string) (fs.FileInfo, error)      { return s.root.Stat(onShelf(name)) }
func (s shelf) Mkdir(dir string) error                     { return s.root.Mkdir(onShelf(dir), 0o777) }
func (s shelf) Remove(name string) error                   { return s.root.Remove(onShelf(name)) }

func ExampleRegisterFileSystem() {
	root, err := os.OpenRoot("../testdata")
	if err != nil {
		log.Fatal(err)
	}
	if err := extend.RegisterFileSystem("shelf", shelf{root}); err != nil {
		log.Fatal(err)
	}
	model, err := runnel.Load("shelf://grader")
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	out, err := model.Run(context.Background(), runnel.Tensors{"features": runnel.FromSlice([]float32{1, 1, 1}, 1, 3)})
	fmt.Println(out["score"], err)
	// Output: float32[1]{6.5} <nil>
}
