"""TensorFlow's half of TestWithTensorFlow. It reads what Go left in a folder, and prints its findings as JSON."""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

FOLDER = Path(sys.argv[1])
STEPS = 50
RULES = {
    "sgd": lambda: keras.optimizers.SGD(0.1),
    "momentum": lambda: keras.optimizers.SGD(momentum=0.9),
    "nesterov": lambda: keras.optimizers.SGD(momentum=0.8, nesterov=True),
    "adam": lambda: keras.optimizers.Adam(),
    "adamw": lambda: keras.optimizers.AdamW(0.003, weight_decay=0.5, beta_1=0.8, beta_2=0.99, epsilon=1e-5),
}


def start(path):
    return tf.train.load_variable(str(FOLDER / "start"), path + "/.ATTRIBUTES/VARIABLE_VALUE")


def fresh(rule):
    weights = [tf.Variable(start(f"weights/{i}")) for i in range(7)]
    optimizer = RULES[rule]()
    optimizer.build(weights)
    return weights, optimizer


def fit(weights, optimizer, first_step):
    @tf.function
    def step(x, words, labels):
        with tf.GradientTape() as tape:
            for kernel, bias in (weights[0:2], weights[2:4]):
                x = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, kernel, 1, "SAME") + bias), 2, 2, "VALID")
            logits = tf.reshape(x, [len(labels), -1]) @ weights[4] + weights[5] + tf.gather(weights[6], words)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        # Given a sparse gradient that repeats a row, Keras 3's Adam squares the parts and not their sum.
        optimizer.apply([tf.convert_to_tensor(g) for g in tape.gradient(loss, weights)], weights)
        return loss

    batches = list(zip(start("images"), start("words"), start("labels"), strict=True))
    return [float(step(*batches[i % len(batches)])) for i in range(first_step, STEPS)]


def resume():
    """Finishes the run that Go saved half way, and saves the result by objects and by names."""
    weights, optimizer = fresh("adam")
    checkpoint = tf.train.Checkpoint(weights=weights, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, str(FOLDER / "series"), max_to_keep=1)
    checkpoint.restore(manager.latest_checkpoint).assert_consumed()
    losses = fit(weights, optimizer, int(optimizer.iterations))
    manager.save()
    tf.compat.v1.train.Saver({f"weights/{i}": w for i, w in enumerate(weights)}).save(None, str(FOLDER / "by_name"))
    return losses


def flat(outputs):
    return {name: np.ravel(value).astype(float).tolist() for name, value in outputs.items()}


def predict(folder):
    """Runs a model through Python's objects, and through its graph and restore op as libtensorflow does."""
    inputs = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    loaded = tf.saved_model.load(str(folder / "model"))
    by_objects = loaded.signatures["serving_default"](**{name: tf.constant(x) for name, x in inputs.items()})
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder / "model")).signature_def[
            "serving_default"
        ]
        fetches = {name: info.name for name, info in signature.outputs.items()}
        by_graph = session.run(fetches, {signature.inputs[name].name: x for name, x in inputs.items()})
    return {"objects": flat(by_objects), "graph": flat(by_graph)}


def train_further():
    """Returns the gradient of an exported signature by each of the variables in the model's list."""
    loaded = tf.saved_model.load(str(FOLDER / "models/traced/model"))
    inputs = {path.stem: tf.constant(np.load(path)) for path in (FOLDER / "models/traced").glob("*.npy")}
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(loaded.signatures["serving_default"](**inputs)["logits"] ** 2)
    return [float(tf.norm(tf.convert_to_tensor(g))) for g in tape.gradient(loss, list(loaded.weights))]


def read_events():
    events = EventAccumulator(str(FOLDER / "events")).Reload()
    histogram, image = events.Histograms("weights")[0].histogram_value, events.Images("inputs/image/1")[0]
    text = tf.make_ndarray(events.Tensors("notes")[0].tensor_proto).item().decode()
    return [
        f"scalars {[(event.step, event.value) for event in events.Scalars('loss')]}",
        f"histogram {histogram.min} {histogram.max} {sum(histogram.bucket)}",
        f"image {tf.io.decode_png(image.encoded_image_string).numpy().tolist()}",
        f"{events.SummaryMetadata('notes').plugin_data.plugin_name} {text}",
    ]


def main():
    findings = {
        "Losses": {rule: fit(*fresh(rule), 0) for rule in RULES},
        "Resumed": resume(),
        "Predictions": {folder.name: predict(folder) for folder in (FOLDER / "models").iterdir()},
        "GradientNorms": train_further(),
        "Events": read_events(),
    }
    json.dump(findings, sys.stdout)


if __name__ == "__main__":
    main()
