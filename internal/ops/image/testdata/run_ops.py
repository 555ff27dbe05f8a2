"""Runs ops in TensorFlow. Reads a JSON list of calls, and prints each first output, or null for an error."""

import base64
import json
import sys

import tensorflow as tf


def run(call):
    op = getattr(tf.raw_ops, call["Op"])
    arguments = dict(call["Attrs"] or {})
    for name, (dtype, value) in call["Inputs"].items():
        arguments[name] = tf.io.parse_tensor(base64.b64decode(value), tf.as_dtype(dtype))
    try:
        return base64.b64encode(tf.io.serialize_tensor(op(**arguments)).numpy()).decode()
    except tf.errors.OpError:
        return None


json.dump([run(call) for call in json.load(sys.stdin)], sys.stdout)
