"""Time a training step under tf.function: the twin of BenchmarkStep in package train.

python scripts/time_training.py      (needs TensorFlow 2.19.1)

TensorFlow keeps its defaults, so run both on the same cores. Each model is timed with Keras's Adam,
which is what people write, and with the fused ResourceApplyAdam op, which is what Runnel runs.
"""

import itertools
import math
import statistics
import time
from collections.abc import Callable, Sequence

import keras
import tensorflow as tf

Shape = tuple[int, ...]
Update = Callable[[Sequence[tf.Tensor]], None]

MODELS: dict[str, tuple[Shape, list[Shape]]] = {
    "cnn": ((64, 28, 28, 1), [(3, 3, 1, 16), (3, 3, 16, 32), (7 * 7 * 32, 64), (64, 10)]),
    "mlp": ((128, 784), [(784, 512), (512, 256), (256, 10)]),
}
BATCHES = 64
WARM_UP = 20
ROUNDS = 5
STEPS = 60


def logits(weights: Sequence[tf.Variable], x: tf.Tensor) -> tf.Tensor:
    for kernel, bias in zip(weights[::2], weights[1::2], strict=True):
        if kernel.shape.rank == 4:
            x = tf.nn.max_pool2d(tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), bias)), 2, 2, "VALID")
        else:
            x = tf.nn.bias_add(tf.reshape(x, [-1, kernel.shape[0]]) @ kernel, bias)
            x = x if bias is weights[-1] else tf.nn.relu(x)
    return x


def keras_adam(weights: Sequence[tf.Variable]) -> Update:
    optimizer = keras.optimizers.Adam()
    optimizer.build(weights)
    return lambda gradients: optimizer.apply(gradients, weights)


def fused_adam(weights: Sequence[tf.Variable]) -> Update:
    count = tf.Variable(0.0)
    slots = [(tf.Variable(tf.zeros_like(w)), tf.Variable(tf.zeros_like(w))) for w in weights]

    def update(gradients: Sequence[tf.Tensor]) -> None:
        step = count.assign_add(1)
        settings = {"lr": 1e-3, "beta1": 0.9, "beta2": 0.999, "epsilon": 1e-7}
        powers = {"beta1_power": 0.9**step, "beta2_power": 0.999**step}
        for w, (m, v), g in zip(weights, slots, gradients, strict=True):
            tf.raw_ops.ResourceApplyAdam(var=w.handle, m=m.handle, v=v.handle, grad=g, **powers, **settings)

    return update


def milliseconds(input_shape: Shape, kernels: list[Shape], adam: Callable[[Sequence[tf.Variable]], Update]) -> float:
    """The median, over some rounds, of a step's mean time."""
    weights = []
    for shape in kernels:
        kernel = tf.random.normal(shape, stddev=math.prod(shape[:-1]) ** -0.5)
        weights += [tf.Variable(kernel), tf.Variable(tf.zeros(shape[-1]))]
    update = adam(weights)

    def step(x: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits(weights, x)))
        update(tape.gradient(loss, weights))
        return loss

    traced = tf.function(step)
    batches = itertools.cycle(
        [(tf.random.normal(input_shape), tf.random.uniform(input_shape[:1], 0, 10, tf.int32)) for _ in range(BATCHES)]
    )

    def mean_time(steps: int) -> float:
        start = time.perf_counter()
        for batch in itertools.islice(batches, steps):
            traced(*batch)
        return 1e3 * (time.perf_counter() - start) / steps

    mean_time(WARM_UP)
    return statistics.median(mean_time(STEPS) for _ in range(ROUNDS))


def main() -> None:
    for name, (input_shape, kernels) in MODELS.items():
        for adam in (keras_adam, fused_adam):
            print(f"{name} {adam.__name__} {milliseconds(input_shape, kernels, adam):.3f} ms")


if __name__ == "__main__":
    main()
