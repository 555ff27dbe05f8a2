"""Use the tasks of TF_CONFIG from Python, and check what they give. The cluster has two workers."""

import json
import os
import sys
import tempfile

import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.python.eager import context
from tensorflow.python.framework import ops as tf_ops

A, B = (f"/job:worker/replica:0/task:{i}/device:CPU:0" for i in range(2))
HERE = "/job:localhost/replica:0/task:0/device:CPU:0"


def raises(error, text, act):
    try:
        act()
        context.async_wait()
    except error as e:
        assert text in e.message, e.message
    else:
        raise AssertionError(f"no {error.__name__}")
    context.async_clear_error()


def ops():
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    with tf.device(A):
        product = tf.matmul(x, x, transpose_b=True)
        words = tf.strings.upper(tf.constant(["a", "", "bc"]))
        halves = tf.split(tf.range(2_000_000), 2)
    assert product.device == A and product.shape == (2, 2)
    with tf.device(B):
        doubled = product + product
    with tf.device(A):
        assert_array_equal(doubled - product, x @ x.T)
    assert words.numpy().tolist() == [b"A", b"", b"BC"]
    assert_array_equal(halves[1], np.arange(1_000_000, 2_000_000))


def errors():
    with tf.device(A):
        kept = tf.constant([1.0, 2.0]) * 2
        raises(tf.errors.InvalidArgumentError, "GatherV2", lambda: tf.gather(kept, 7).numpy())
        assert_array_equal(kept + 1, [3, 5])


def variables():
    with tf.device(A):
        v = tf.Variable([1.0, 2.0])
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    v.assign_add([1.0, 1.0])
    v.scatter_nd_update([[0]], [5.0])
    with tf.GradientTape() as tape, tf.device(B):
        loss = tf.reduce_sum(v * v)
    assert_array_equal(tape.gradient(loss, v), [10, 6])
    table.insert(["x"], tf.constant([4], tf.int64))
    assert_array_equal(table.lookup(tf.constant(["x", "y"])), [4, -1])


def checkpoints():
    with tf.device(A):
        v = tf.Variable([1.0, 2.0])
    checkpoint = tf.train.Checkpoint(v=v)
    with tempfile.TemporaryDirectory(dir=os.environ["RUNNEL_CLUSTER_FOLDERS"]) as folder:
        path = checkpoint.save(folder + "/saved")
        v.assign([0.0, 0.0])
        checkpoint.restore(path).assert_consumed()
        assert_array_equal(v, [1, 2])


def functions():
    with tf.device(A):
        v = tf.Variable(1.0)

    @tf.function
    def collatz(n):
        seen = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        while n > 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            seen = seen.write(seen.size(), n)
            v.assign_add(1.0)
        return seen.stack()

    for device in (A, B, HERE):
        with tf.device(device):
            assert_array_equal(collatz(tf.constant(6)), [3, 10, 5, 16, 8, 4, 2, 1])
    assert v.numpy() == 25


def functions_over_tasks():
    weights = []
    for i, device in enumerate((A, B, HERE)):
        with tf.device(device):
            weights.append(tf.Variable(np.full((4, 4), 0.1 * (i + 1), np.float32)))

    def forward(x):
        for w, device in zip(weights, (B, A, A), strict=True):
            with tf.device(device):
                x = tf.nn.relu(tf.nn.bias_add(tf.matmul(x, w), tf.ones(4)))
        weights[1].assign_add(tf.zeros((4, 4)))
        with tf.device(A):
            return tf.nn.softmax(x), (tf.stack if tf.executing_eagerly() else tf.parallel_stack)([x[1], x[0]])

    compiled = tf.function(forward)
    with tf.device(B):
        x = tf.reshape(tf.range(8.0), (2, 4))
    for device in (A, B, HERE):
        with tf.device(device):
            assert_allclose(compiled(x), forward(x), rtol=1e-5)

    @tf.function
    def failing(i):
        with tf.device(A):
            picked = tf.gather(weights[1], i)
        with tf.device(B):
            return picked * 2

    for device in (A, B, HERE):
        with tf.device(device):
            raises(tf.errors.InvalidArgumentError, "9", lambda: failing(tf.constant(9)).numpy())
            assert_allclose(failing(tf.constant(1)), [0.4] * 4)


def asynchronous():
    with context.execution_mode(context.ASYNC), tf.device(A):
        total = tf.constant(0)
        for i in range(200):
            total += i
        assert total.numpy() == 19900


def updating():
    with tf.device(A):
        v = tf.Variable(3.0)
    context.update_server_def(context.get_server_def())
    assert context.check_alive("/job:worker/replica:0/task:0")
    assert (v * 2).numpy() == 6


def packed_inputs():
    parts = []
    for i, device in enumerate((A, B)):
        with tf.device(device):
            parts.append(tf.Variable(10.0**i))
    packed = tf_ops.pack_eager_tensors([v.handle for v in parts])

    @tf.function
    def total():
        values = []
        for device in (A, B):
            with tf.device(device):
                values.append(tf.raw_ops.ReadVariableOp(resource=packed, dtype=tf.float32))
        return values[0] + 2 * values[1]

    with tf.device(A):
        assert total().numpy() == 21


def connect():
    tf.config.experimental_connect_to_cluster(tf.train.ClusterSpec(json.loads(os.environ["TF_CONFIG"])["cluster"]))


connect()
for case in (
    ops,
    errors,
    variables,
    checkpoints,
    functions,
    functions_over_tasks,
    packed_inputs,
    asynchronous,
    updating,
):
    case()
    print("passed", case.__name__)
connect()
ops()

# The test now kills the other task. The error must name it in the words that ClusterCoordinator looks for.
with tf.device(B):
    v = tf.Variable(1.0)
read = tf.function(lambda: v + 1)
with tf.device(A):
    assert read().numpy() == 2
    print("kill")
    sys.stdin.readline()
    raises(tf.errors.UnavailableError, "from remote target /job:worker/replica:0/task:1", lambda: read().numpy())
print("done")
os._exit(0)
