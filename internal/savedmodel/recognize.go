package savedmodel

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/runnel-ml/runnel/internal/status"
	"github.com/runnel-ml/runnel/internal/vfs"
)

// What a file or folder is instead of a model that Runnel runs, and what to do about it.
const (
	kerasAdvice = "a Keras model, which holds Python layers and no TensorFlow graph: " +
		`export a SavedModel with keras.saving.load_model(path).export("folder"), and load that folder`
	checkpointAdvice = "a checkpoint, which holds weights and no model to run: " +
		"restore it in Python, export a SavedModel with tf.saved_model.save, and load that folder"
	tfliteAdvice = "a TensorFlow Lite model: load the SavedModel that it was converted from, or run it with LiteRT"
	onnxAdvice   = "an ONNX model: load the SavedModel that it was converted from, convert it with onnx2tf, or run it with ONNX Runtime"
	tfjsAdvice   = "JSON, perhaps a TensorFlow.js model: load the SavedModel that it was converted from"
	torchAdvice  = "a PyTorch model or its weights: Runnel runs TensorFlow's SavedModels and frozen graphs"
	packedAdvice = "an archive: unpack it, and load the folder that holds " + binaryName
	pageAdvice   = "a web page, as a failed download leaves: download the model's own file"
)

func foreign(name, advice string) error { return status.Invalidf("%s is %s", name, advice) }

func adviceForName(base string) string {
	switch base = strings.ToLower(base); path.Ext(base) {
	case ".keras", ".h5", ".hdf5":
		return kerasAdvice
	case ".tflite":
		return tfliteAdvice
	case ".onnx":
		return onnxAdvice
	case ".json":
		return tfjsAdvice
	case ".pt", ".pth", ".safetensors":
		return torchAdvice
	case ".index", ".meta", ".ckpt":
		return checkpointAdvice
	}
	if base == "checkpoint" || strings.HasPrefix(path.Ext(base), ".data-") {
		return checkpointAdvice
	}
	return ""
}

func adviceForContent(head string) string {
	lower := strings.ToLower(head)
	switch {
	case strings.HasPrefix(head, "\x89HDF"), strings.HasPrefix(head, "PK\x03\x04") && strings.Contains(head, "metadata.json"):
		return kerasAdvice
	case strings.HasPrefix(head, "PK\x03\x04"), strings.HasPrefix(head, "\x1f\x8b"):
		return packedAdvice
	case strings.HasPrefix(lower, "<!doctype html"), strings.HasPrefix(lower, "<html"):
		return pageAdvice
	case len(head) >= 8 && head[0] != '\n' && head[4:8] == "TFL3":
		return tfliteAdvice
	case len(head) >= 2 && head[0] == 0x08 && head[1] >= 3 && head[1] < 0x20: // its version, where a SavedModel has 1
		return onnxAdvice
	}
	return ""
}

// checkKind returns an error if a file is of some other well-known kind.
func checkKind(file io.ReaderAt, name string) error {
	head := make([]byte, 64)
	n, _ := file.ReadAt(head, 0)
	_, base := vfs.Split(name)
	if advice := cmp.Or(adviceForName(base), adviceForContent(string(head[:n]))); advice != "" {
		return foreign(name, advice)
	}
	return nil
}

// explainFolder says what a folder holds instead of a SavedModel.
func explainFolder(files vfs.FS, dir string) error {
	names, err := files.List(dir)
	if err != nil {
		return err
	}
	missing := func(format string, args ...any) error {
		return status.Errorf(status.NotFound, "%s has no "+binaryName+format, append([]any{dir}, args...)...)
	}
	models := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !exists(files, vfs.Join(dir, name, binaryName)) && !exists(files, vfs.Join(dir, name, textName))
	})
	if len(models) > 0 {
		latest := slices.MaxFunc(models, func(a, b string) int { return cmp.Compare(version(a), version(b)) })
		if version(latest) >= 0 {
			return missing(": it is a folder of versions, so load one of them, such as the latest, %s", vfs.Join(dir, latest))
		}
		return missing(", but a folder in it does: load %s", vfs.Join(dir, models[0]))
	}
	for _, name := range names {
		if ext := path.Ext(name); (ext == ".pb" || ext == ".pbtxt" && name != "graph.pbtxt") && name != "fingerprint.pb" && name != "keras_metadata.pb" {
			return missing(": if %s is a frozen graph, load that file", vfs.Join(dir, name))
		}
	}
	for _, name := range slices.Backward(names) { // so that weights speak before the config.json beside them
		if advice := adviceForName(name); advice != "" {
			return missing(": %s in it is %s", name, advice)
		}
	}
	return missing(" or %s, so it is not a SavedModel", textName)
}

func version(name string) int64 {
	if number, err := strconv.ParseInt(name, 10, 64); err == nil {
		return number
	}
	return -1
}

// AdviceForOps says what to do about ops that have no kernel, if they show how the model was made.
func AdviceForOps(missing []string) string {
	for _, op := range missing {
		switch {
		case op == "XlaCallModule":
			return "the model was exported from JAX as StableHLO, which only XLA can run: export it again with " +
				`jax2tf.convert(f, native_serialization=False, enable_xla=False), or from Keras with the "tensorflow" backend`
		case strings.HasPrefix(op, "PyFunc"), op == "EagerPyFunc":
			return "the model calls back into Python, which no saved model can do: replace tf.py_function with TensorFlow ops"
		}
	}
	return ""
}
