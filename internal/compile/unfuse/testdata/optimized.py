"""Print, as JSON, graphs as TensorFlow runs them after Grappler and oneDNN have rewritten them.

Each has placeholders in0, in1..., results out0, out1..., and constants that hold the values of both.
"""

import base64
import json

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
nn = tf.nn
random = np.random.default_rng(0)


class Case:
    def __init__(self, shaped):
        self.shaped = shaped
        self.feeds = {}

    def input(self, *shape, dtype=np.float32):
        x = v1.placeholder(dtype, shape)
        self.feeds[x] = (random.normal(size=shape) * (1 if dtype == np.float32 else 100)).astype(dtype)
        # Grappler does not trust the shape of what is fed, and fuses other things when it knows one.
        return tf.reshape(x, shape) if self.shaped else x


def weight(*shape):
    return tf.constant(random.normal(size=shape).astype(np.float32) / 2)


def batch_norm(x, training=False):
    channels = x.shape[-1]
    statistics = [] if training else [weight(channels), tf.abs(weight(channels)) + 0.5]
    return v1.nn.fused_batch_norm(x, weight(channels), weight(channels), *statistics, is_training=training)[0]


def normalize(x, axes, *shape):
    mean, variance = nn.moments(x, axes, keepdims=True)
    return nn.batch_normalization(x, mean, variance, weight(*shape), weight(*shape), 1e-3)


def exact_gelu(x):
    return 0.5 * x * (1.0 + tf.math.erf(x / 1.4142135623730951))


ACTIVATIONS = [
    tf.identity,
    nn.relu,
    nn.relu6,
    nn.elu,
    lambda x: nn.leaky_relu(x, 0.3),
    tf.tanh,
    tf.sigmoid,
    exact_gelu,
    nn.gelu,
    lambda x: nn.gelu(x, approximate=True),
    lambda x: x * tf.sigmoid(x),
    lambda x: x * tf.tanh(nn.softplus(x)),
]


def conv2d(x, padding="SAME"):
    return nn.conv2d(x, weight(3, 3, 4, 4), 1, padding)


def conv3d(x, padding="SAME"):
    return nn.conv3d(x, weight(2, 2, 2, 4, 4), [1] * 5, padding)


def depthwise(x):
    return nn.depthwise_conv2d(x, weight(3, 3, 4, 1), [1] * 4, "SAME")


def dense(x):
    return tf.matmul(x, weight(4, 4), transpose_b=True)


def epilogues(layer, *shape):
    def build(c):
        x, residual = c.input(*shape), c.input(*shape)
        plain = [f(nn.bias_add(layer(x), weight(4))) for f in ACTIVATIONS]
        summed = [f(nn.bias_add(layer(x), weight(4)) + residual) for f in ACTIVATIONS[:5]]
        return [*plain, *summed, nn.relu(layer(x) + weight(*[1] * (len(shape) - 1), 4))]

    return build


def batch_norms(c):
    x, side = c.input(2, 5, 5, 4), c.input(2, 5, 5, 4)
    after_conv = [f(batch_norm(conv2d(x))) for f in [*ACTIVATIONS[:5], ACTIVATIONS[10]]]
    return [*after_conv, nn.relu(batch_norm(x)), nn.relu(batch_norm(x, True)), nn.relu(batch_norm(x) + side)]


def padded(c):
    def pad(x):
        return tf.pad(x, [[0, 0], *[[1, 2]] * (x.shape.rank - 2), [0, 0]])

    layers = [(conv2d, (1, 5, 5, 4)), (conv3d, (1, 3, 4, 5, 4))]
    bare = [layer(pad(c.input(*shape)), "VALID") for layer, shape in layers]
    return bare + [nn.relu(nn.bias_add(layer(pad(c.input(*shape)), "VALID"), weight(4))) for layer, shape in layers]


def norms(c):
    return [
        normalize(c.input(2, 3, 8), [2], 8),
        normalize(c.input(2, 5, 5, 4), [1, 2], 1, 1, 1, 4),
        nn.relu(normalize(c.input(2, 4, 5, 5), [2, 3], 1, 4, 1, 1)),
        nn.leaky_relu(normalize(c.input(2, 3, 3, 3, 4), [1, 2, 3], 1, 1, 1, 1, 4), 0.3),
    ]


def attention(c):
    q, k, mask = c.input(2, 2, 3, 4), c.input(2, 2, 3, 4), c.input(2, 1, 3, 3)
    scores = nn.softmax(tf.matmul(q, k, transpose_b=True) * 0.5 + mask)
    return [tf.transpose(tf.einsum("abij,abjk->abik", scores, k), [0, 2, 1, 3]), tf.matmul(k, q, adjoint_a=True)]


def elementwise(c):
    buckets = tf.strings.to_hash_bucket_fast(tf.strings.as_string(c.input(6, dtype=np.int32)), 100)
    stacked = tf.parallel_stack([c.input(2), c.input(2)])
    return [tf.tanh(tf.sqrt(tf.abs(c.input(7)))), buckets, stacked, *(f(c.input(7)) for f in ACTIVATIONS[-2:])]


def gradients(c):
    x, volume = c.input(2, 8, 8, 4), c.input(1, 4, 4, 4, 4)
    kernels = [c.input(3, 3, 4, 4), c.input(4), c.input(3, 3, 4, 1), c.input(2, 2, 2, 4, 4)]
    y = nn.bias_add(nn.conv2d(x, kernels[0], 1, "SAME"), kernels[1])
    y = nn.max_pool2d(batch_norm(nn.depthwise_conv2d(tf.tanh(y), kernels[2], [1] * 4, "SAME"), True), 2, 2, "VALID")
    z = nn.avg_pool3d(nn.max_pool3d(nn.conv3d(volume, kernels[3], [1] * 5, "SAME"), 2, 1, "VALID"), 2, 1, "VALID")
    loss = tf.reduce_mean(tf.square(nn.avg_pool2d(y, 2, 1, "SAME"))) + tf.reduce_mean(tf.square(z))
    return [loss, *tf.gradients(loss, [x, volume, *kernels])]


def channels_first(c):
    return [tf.transpose(conv2d(tf.transpose(c.input(2, 4, 5, 5), [0, 2, 3, 1])), [0, 3, 1, 2])]


def loop(c):
    def body(i, x):
        return i + 1, tf.cond(i < 1, lambda: nn.relu(nn.bias_add(dense(x), weight(4))), lambda: tf.tanh(dense(x) + x))

    return [tf.while_loop(lambda i, _: i < 3, body, [0, c.input(3, 4)])[1]]


def record(build, shaped):
    with tf.Graph().as_default(), v1.Session() as session:
        case = Case(shaped)
        with tf.device("CPU:0"):
            # Grappler leaves fetched nodes as they are.
            results = [tf.raw_ops.Snapshot(input=y) for y in build(case)]
        metadata = v1.RunMetadata()
        values = session.run(results, case.feeds, v1.RunOptions(output_partition_graphs=True), metadata)
    graph = metadata.partition_graphs[0]
    fed = {f"_arg_{x.op.name}_0": value for x, value in case.feeds.items()}
    fetched = {f"_retval_{y.op.name}_0": value for y, value in zip(results, values, strict=True)}
    pairs = {"feeds": {}, "fetches": {}}
    for node in list(graph.node):
        if node.op not in ("_Arg", "_Retval"):
            continue
        value = (fed | fetched)[node.name.rpartition("_")[0]]
        constant = graph.node.add(name=node.name + "/value", op="Const")
        constant.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
        pairs["feeds" if node.op == "_Arg" else "fetches"][node.name] = constant.name
        node.op = "Placeholder" if node.op == "_Arg" else "Identity"
        node.attr["dtype"].type = node.attr["T"].type
        node.attr["shape"].shape.CopyFrom(tf.TensorShape(np.shape(value)).as_proto())
    return pairs | {"graph": base64.b64encode(graph.SerializeToString()).decode()}


CASES = {
    "dense": epilogues(dense, 3, 4),
    "conv2d": epilogues(conv2d, 2, 5, 5, 4),
    "conv3d": epilogues(conv3d, 1, 3, 3, 3, 4),
    "depthwise": epilogues(depthwise, 2, 5, 5, 4),
} | {f.__name__: f for f in (batch_norms, padded, norms, attention, elementwise, gradients, channels_first, loop)}

print(json.dumps({f"{name},{shaped=}": record(f, shaped) for name, f in CASES.items() for shaped in (False, True)}))
