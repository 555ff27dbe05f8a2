"""Runs GRAPH_DEF in TensorFlow, and prints each FETCH, flattened, as JSON: run_graph.py GRAPH_DEF FETCH..."""

import json
import sys
from pathlib import Path

import tensorflow as tf

graph_def = tf.compat.v1.GraphDef()
with Path(sys.argv[1]).open("rb") as file:
    graph_def.ParseFromString(file.read())
with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    tf.import_graph_def(graph_def, name="")
    print(json.dumps([value.ravel().tolist() for value in session.run(sys.argv[2:])]))
