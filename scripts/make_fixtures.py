"""Writes the small models and checkpoints that the tests of loading and training use.

Run it from the repository's root, with a Python that has TensorFlow 2.19 and Keras 3.
"""

import contextlib
import shutil
import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Outputs = dict[str, tf.Tensor]


def save(module: tf.Module, signatures: Any, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(module, str(folder), signatures)
    (folder / "fingerprint.pb").unlink()


def write_grader(folder: Path) -> None:
    """A linear scorer with a vocabulary: variables, an asset, a table and three signatures."""
    vocabulary = Path("words.txt")
    vocabulary.write_text("poor\nfair\ngood\n")
    module = tf.Module()
    module.weights = tf.Variable([[1.0], [2.0], [3.0]])
    module.bias = tf.Variable([0.5])
    lines = tf.lookup.TextFileIndex
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(vocabulary), tf.string, lines.WHOLE_LINE, tf.int64, lines.LINE_NUMBER), -1
    )

    def grade(features: tf.Tensor) -> Outputs:
        score = tf.squeeze(features @ module.weights + module.bias, 1)
        return {"score": score, "passed": score > 10}

    def grade_examples(examples: tf.Tensor) -> Outputs:
        return grade(tf.io.parse_example(examples, {"features": tf.io.FixedLenFeature([3], tf.float32)})["features"])

    def rank_words(words: tf.Tensor) -> Outputs:
        return {"rank": module.table.lookup(words)}

    texts = tf.TensorSpec([None], tf.string)
    signatures = {
        "serving_default": tf.function(grade, input_signature=[tf.TensorSpec([None, 3], tf.float32)]),
        "grade_examples": tf.function(grade_examples, input_signature=[texts]),
        "rank_words": tf.function(rank_words, input_signature=[texts]),
    }
    save(module, signatures, folder)


def write_keras_in_module(folder: Path) -> None:
    """An export whose restore op fills other variables than its signature reads."""
    module = tf.Module()
    module.model = keras.Sequential([keras.Input([2]), keras.layers.Dense(1)])
    module.model.set_weights([np.array([[2.0], [3.0]]), np.array([1.0])])
    serve = tf.function(lambda x: {"y": module.model(x)}, input_signature=[tf.TensorSpec([None, 2], tf.float32)])
    save(module, serve, folder)


def write_keras3(folder: Path) -> None:
    """A Keras 3 export to fine-tune. It stores each weight twice, and some are not trainable."""
    keras.utils.set_random_seed(1)
    layers = keras.layers
    image = keras.Input([6, 6, 2], name="image")
    stack = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(), layers.Flatten(), layers.Dense(3)]
    shutil.rmtree(folder, ignore_errors=True)
    keras.Sequential([image, *stack], name="net").export(str(folder), verbose=False)
    (folder / "fingerprint.pb").unlink()


def write_checkpoints(folder: Path) -> None:
    """The same tensors, one of them in two slices, in each of the two formats."""
    folder.mkdir(parents=True, exist_ok=True)
    grid = np.arange(400, dtype=np.float32).reshape(2, 200)
    names = ["count", "grid", "grid", "words"]
    slices = ["", "2 200 -:0,70", "2 200 -:70,130", ""]
    tensors = [np.int64(-7), grid[:, :70], grid[:, 70:], tf.constant(["", "two"])]
    tf.raw_ops.SaveSlices(filename=str(folder / "v1"), tensor_names=names, shapes_and_slices=slices, data=tensors)
    tf.raw_ops.SaveV2(prefix=str(folder / "v2"), tensor_names=names, shape_and_slices=slices, tensors=tensors)


def main() -> None:
    grader = Path("testdata/grader").resolve()
    # The table is named after its file's path, which should not say where this ran.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_grader(grader)
    write_keras_in_module(Path("internal/model/testdata/keras_in_module"))
    write_keras3(Path("train/testdata/keras3"))
    write_checkpoints(Path("internal/format/bundle/testdata"))


if __name__ == "__main__":
    main()
