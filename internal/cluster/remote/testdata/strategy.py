"""Train under ParameterServerStrategy, once with each ps whose address is given as a line, and print the losses.

This process also serves as the worker and the ps of TF_CONFIG.
"""

import json
import os
import sys

import numpy as np
import tensorflow as tf

STEPS, BATCH, WORDS, WIDTH = 12, 16, 500, 32


class Model(tf.Module):
    def __init__(self):
        random = np.random.default_rng(0)

        def weight(*shape):
            return tf.Variable((random.normal(size=shape) / np.sqrt(np.prod(shape[:-1]))).astype(np.float32))

        self.table = weight(WORDS, WIDTH)
        self.filter, self.filter_bias = weight(3, 3, 1, 8), weight(8)
        self.layers = [(weight(m, n), weight(n)) for m, n in ((4 * 16 * 8, 256), (256, 128), (128, 10))]

    def __call__(self, words, home):
        x = tf.nn.embedding_lookup(self.table, words)[..., None]
        with tf.device(home):  # so that the ps gets products and convolutions to do, fused as Grappler likes
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, self.filter, 1, "SAME"), self.filter_bias))
            x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), (BATCH, -1))
            x = tf.nn.relu(tf.nn.bias_add(x @ self.layers[0][0], self.layers[0][1]))
        x = tf.tanh(x @ self.layers[1][0] + self.layers[1][1])
        return x @ self.layers[2][0] + self.layers[2][1]


def train(cluster):
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(tf.train.ClusterSpec(cluster), rpc_layer="grpc")
    strategy = tf.distribute.ParameterServerStrategy(resolver)
    coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
    with strategy.scope():
        model = Model()
        variables = model.trainable_variables
        moments = [(tf.Variable(tf.zeros(v.shape)), tf.Variable(tf.zeros(v.shape))) for v in variables]
        count = tf.Variable(0.0)

    def apply(v, m, s, g):
        if isinstance(g, tf.IndexedSlices):
            tf.raw_ops.ResourceSparseApplyAdagradV2(
                var=v.handle, accum=s.handle, lr=0.05, epsilon=1e-2, grad=g.values, indices=g.indices
            )
            return
        powers = {"beta1_power": 0.9**count, "beta2_power": 0.999**count}
        tf.raw_ops.ResourceApplyAdam(
            var=v.handle, m=m.handle, v=s.handle, lr=1e-3, beta1=0.9, beta2=0.999, epsilon=1e-4, grad=g, **powers
        )

    def replica(words, labels):
        with tf.GradientTape() as tape:
            logits = model(words, "/job:ps/task:0")
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        count.assign_add(1.0)
        for v, (m, s), g in zip(variables, moments, tape.gradient(loss, variables), strict=True):
            apply(v, m, s, g)
        return loss

    @tf.function
    def step(iterator):
        return strategy.run(replica, next(iterator))

    def dataset():
        words = np.random.default_rng(1).integers(WORDS, size=(2 * BATCH, 8))
        return tf.data.Dataset.from_tensor_slices((words, words[:, 0] % 10)).batch(BATCH, drop_remainder=True).repeat()

    iterator = iter(coordinator.create_per_worker_dataset(dataset))
    losses = [coordinator.schedule(step, (iterator,)) for _ in range(STEPS)]
    coordinator.join()
    return [float(loss.fetch()) for loss in losses] + [float(tf.reduce_sum(tf.abs(model.table)))]


jobs = json.loads(os.environ["TF_CONFIG"])["cluster"]
servers = [tf.distribute.Server(jobs, job, 0, protocol="grpc") for job in jobs]
for line in sys.stdin:
    print("losses", json.dumps(train(jobs | {"ps": [line.strip()]})))
os._exit(0)
