"""Serves as the task that TF_CONFIG names, and runs scenarios against a cluster.

Each line of input is "SCENARIO TARGET PS WORKER". The answer is "result ok", or what went wrong.
A scenario must give on the cluster what it gives in a local session.
"""

import functools
import json
import os
import sys
import tempfile
import traceback

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions

SCENARIOS = {}
# TensorFlow's master cannot place the gradients of a v1 loop that spans tasks, unless softly.
CONFIG = tf.ConfigProto(operation_timeout_in_ms=60_000, allow_soft_placement=True)


def scenario(build):
    SCENARIOS[build.__name__] = build
    return build


def regression(ps, worker, resources):
    random = np.random.default_rng(0)
    with tf.device(ps):
        w1, b1, w2 = (
            tf.Variable(random.normal(size=shape).astype("float32"), use_resource=resources)
            for shape in ((4, 8), (8,), (8, 1))
        )
        step = tf.Variable(0, dtype=tf.int64, use_resource=resources, trainable=False)
    with tf.device(worker):
        x, y = tf.placeholder(tf.float32, (None, 4)), tf.placeholder(tf.float32, (None, 1))
        loss = tf.reduce_mean(tf.square(tf.nn.relu(tf.nn.bias_add(x @ w1, b1)) @ w2 - y))
        train = tf.train.AdamOptimizer(0.05).minimize(loss, step)
    inputs = random.normal(size=(16, 4))
    feeds = {x: inputs, y: inputs.sum(axis=1, keepdims=True)}

    def run(session):
        session.run(tf.global_variables_initializer())
        before = session.run(loss, feeds)
        for _ in range(30):
            session.run(train, feeds)
        after = session.run(loss, feeds)
        assert after < before / 4, (before, after)
        return [before, after, session.run([w1, step])]

    return run


@scenario
def train_references(ps, worker):
    return regression(ps, worker, resources=False)


@scenario
def train_resources(ps, worker):
    return regression(ps, worker, resources=True)


def control_flow(ps, worker):
    with tf.device(ps):
        w, count = tf.Variable(1.1, use_resource=True), tf.Variable(0, use_resource=True, trainable=False)
    n = tf.placeholder(tf.int32, ())

    def inner(j, total):
        with tf.device(ps):
            return j + 1, total * w

    def scaled(total):
        with tf.device(ps):
            return tf.tanh(total) * w

    def outer(i, total):
        _, total = tf.while_loop(lambda j, _: j < i, inner, (0, total))
        total = tf.cond(i % 2 > 0, lambda: scaled(total), lambda: total + 1)
        with tf.control_dependencies([count.assign_add(1)]):
            return i + 1, tf.identity(total)

    with tf.device(worker):
        _, total = tf.while_loop(lambda i, _: i < n, outer, (0, tf.constant(0.5)), parallel_iterations=3)
        maybe = tf.cond(n > 2, lambda: tf.while_loop(lambda j, _: j < n, inner, (0, total))[1], lambda: -total)
        (gradient,) = tf.gradients(maybe, [w])

    def run(session):
        session.run(tf.global_variables_initializer())
        return [(session.run([maybe, gradient], {n: trips}), session.run(count)) for trips in (0, 2, 5)]

    return run


@scenario
def loops_v1(ps, worker):
    tf.disable_control_flow_v2()
    try:
        return control_flow(ps, worker)
    finally:
        tf.enable_control_flow_v2()


@scenario
def loops_v2(ps, worker):
    return control_flow(ps, worker)


@scenario
def functions(ps, worker):
    with tf.device(ps):
        table = tf.Variable(np.arange(12.0).reshape(6, 2), use_resource=True)

    @tf.function(autograph=False)
    def look_up(rows, branch):
        table.scatter_add(tf.IndexedSlices(tf.ones((1, 2), tf.float64), [1]))
        found = tf.gather(table, rows)
        with tf.device(ps):
            items = tf.TensorArray(tf.float64, 3, element_shape=(2,)).write(0, found[0])
        return tf.switch_case(branch, [lambda: found * 2, lambda: items.write(2, found[1]).stack()])

    rows, branch = tf.placeholder(tf.int32, (2,)), tf.placeholder(tf.int32, ())
    with tf.device(worker):
        result = look_up(rows, branch)

    def run(session):
        session.run(table.initializer)
        return [session.run(result, {rows: [1, 4], branch: i}) for i in range(3)]

    return run


@scenario
def ordered_references(ps, worker):
    with tf.device(ps):
        v = tf.Variable(1.0, use_resource=False)
    with tf.device(worker), tf.control_dependencies([v.assign_add(tf.sqrt(4.0))]):
        later = v.read_value() + 0.5

    def run(session):
        session.run(v.initializer)
        return [session.run(later) for _ in range(3)]

    return run


@scenario
def kinds_of_tensor(ps, worker):
    values = [np.array([b"a", b"", b"\xff" * 300], object), np.zeros((0, 3)), np.arange(3 << 19, dtype="float32"), True]
    values += [np.arange(3).astype(dtype) for dtype in ("int8", "uint16", "int64", "float16", "complex64")]
    feeds = {tf.placeholder(tf.as_dtype(np.array(value).dtype)): value for value in values}
    with tf.device(ps):
        there = [tf.reshape(x, [-1]) for x in feeds]
    with tf.device(worker):
        back = [tf.expand_dims(x, 0) for x in there]
    return lambda session: session.run(back, feeds)


@scenario
def session_methods(ps, worker):
    x, y = tf.placeholder(tf.float32, ()), tf.placeholder(tf.float32, ())
    with tf.device(ps):
        square = tf.square(x)
        queue = tf.FIFOQueue(1, tf.float32)
        checked = tf.debugging.check_numerics(square / y, "not finite")
    with tf.device(worker):
        total = square + y
        waiting, failing = -queue.dequeue(), -checked

    def code(options, *args):
        try:
            return tf.get_default_session().run(*args, options=options)
        except tf.errors.OpError as error:
            return error.error_code

    def run(session):
        handle = session.partial_run_setup([square, total], [x, y])
        results = [session.partial_run(handle, square, {x: 3}), session.partial_run(handle, total, {y: 1})]
        callable_ = session._make_callable_from_options(CallableOptions(feed=[x.name, y.name], fetch=[total.name]))
        results.append(callable_(np.float32(2), np.float32(5)))
        del callable_
        results.append(code(None, failing, {x: 1, y: 0}))
        results.append(code(tf.RunOptions(timeout_in_ms=100), waiting))
        metadata = tf.RunMetadata()
        with tf.device(ps):
            added_later = total * 2
        tracing = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE, output_partition_graphs=True)
        results.append(session.run(added_later, {x: 1, y: 2}, tracing, metadata))
        assert metadata.partition_graphs and metadata.step_stats.dev_stats
        assert any(ps in device.name.replace("/replica:0", "") for device in session.list_devices())
        return results

    return run


@scenario
def monitored_training(ps, worker):
    """Parameter servers as TensorFlow 1 programs use them: sharded, fed by a queue, and resumed from a checkpoint."""
    with tf.device(tf.train.replica_device_setter(1, ps, worker) if ps else ""):
        step = tf.train.get_or_create_global_step()
        shards = tf.fixed_size_partitioner(2)
        vectors = tf.get_variable("vectors", (10, 4), initializer=tf.constant_initializer(0.1), partitioner=shards)
        weights = tf.Variable(np.linspace(-1, 1, 9, dtype="float32").reshape(3, 3, 1, 1))
        rows = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(list("abc"), np.array([1, 4, 7])), 0)
        queue = tf.FIFOQueue(4, tf.string, (4,))
        tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue([list("abcd")])]))
        image = tf.reshape(tf.nn.embedding_lookup(vectors, rows.lookup(queue.dequeue())), (1, 4, 4, 1))
        features = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(image, weights, 1, "SAME"), [0.1]))
        loss = tf.reduce_sum(tf.square(features - 0.5))
        train = tf.train.AdagradOptimizer(0.1).minimize(loss, step)
    folder = tempfile.mkdtemp(dir=os.environ["RUNNEL_CLUSTER_FOLDERS"])
    options = {"checkpoint_dir": folder, "scaffold": tf.train.Scaffold(), "config": CONFIG}

    def resume(target):
        with tf.train.MonitoredTrainingSession(target, save_summaries_steps=None, **options) as session:
            for _ in range(3):
                session.run(train)
            return session.run([loss, step])

    return lambda session: [resume(session.sess_str) for _ in range(2)]


@functools.cache
def locally(name):
    return execute(name, "", "", "")


def execute(name, target, ps, worker):
    with tf.Graph().as_default(), tf.container(name.replace("_", "-")):
        run = SCENARIOS[name](ps, worker)
        with tf.Session(target, config=CONFIG) as session:
            return tf.nest.flatten(run(session))


def check(name, target, ps, worker):
    for got, want in zip(execute(name, target, ps, worker), locally(name), strict=True):
        if np.array(want).dtype.kind == "f":
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


def main():
    tf.disable_eager_execution()
    tf.enable_control_flow_v2()
    config = json.loads(os.environ["TF_CONFIG"])
    server = tf.distribute.Server(config["cluster"], config["task"]["type"], config["task"]["index"], protocol="grpc")
    print("scenarios", *SCENARIOS, flush=True)
    for line in sys.stdin:
        try:
            check(*line.split())
            print("result ok", flush=True)
        except (AssertionError, tf.errors.OpError) as error:
            print("result", json.dumps(getattr(error, "message", None) or traceback.format_exc()), flush=True)
    del server
    os._exit(0)  # a started server cannot be stopped


main()
