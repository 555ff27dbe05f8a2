"""Is a MultiWorkerMirroredStrategy worker, and prints the value of each expression that it reads."""

import os
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * int(os.environ["CPUS"])
)
strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank = strategy.cluster_resolver.task_id
service = context.context()


def sample(seed, count, dtype="float32"):
    return tf.constant(np.resize(((np.arange(101) * 7 + seed * 13) % 101).astype(dtype), count))


def digest(*tensors):
    return " ".join(str(zlib.crc32(t.numpy().tobytes())) for t in tensors)


def reduce(x, how="SUM"):
    return strategy.run(lambda: tf.distribute.get_replica_context().all_reduce(how, tf.identity(x)))


traced_reduce = tf.function(reduce)


def variable(x):
    with strategy.scope():
        return tf.Variable(x).read_value()


def gather(x):
    return strategy.gather(strategy.experimental_distribute_values_from_function(lambda _: x), axis=0)


def on_both_cpus(step):
    def on(cpu):
        with tf.device(f"/job:worker/task:{rank}/device:CPU:{cpu}"):
            return step(2 * rank + cpu)

    with ThreadPoolExecutor(2) as threads:
        return digest(*threads.map(on, range(2)))


def gather_in_session(target):
    with tf.Graph().as_default():
        results = []
        for i in range(6):
            with tf.device(f"/job:worker/task:{i // 2}/device:CPU:{i % 2}"):
                results.append(
                    tf.raw_ops.CollectiveGather(input=[i], shape=[1], group_size=6, group_key=3, instance_key=1)
                )
        config = tf.compat.v1.ConfigProto(isolate_session_state=True, device_filters=["/job:worker"])
        with tf.compat.v1.Session(target, config=config) as session:
            return [np.unique(session.run(results), axis=0).tolist() for _ in range(2)]


def time_reduce(x, times, **options):
    common = {"group_size": 2, "group_key": 1, "ordering_token": [], "merge_op": "Add", "final_op": "Id"}
    tf.raw_ops.CollectiveReduceV2(input=0.0, instance_key=0, **common)  # so that both start together
    began = time.perf_counter()
    for _ in range(times):
        tf.raw_ops.CollectiveReduceV2(input=x, **common, **options)
    return (time.perf_counter() - began) / times


print("ready")
for line in sys.stdin:
    try:
        print("=>", eval(line))
    except tf.errors.OpError as error:
        print("=> error", error.error_code, sorted(error.experimental_payloads), " ".join(error.message.split()))
os._exit(0)
