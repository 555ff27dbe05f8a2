"""Saves, in the folder given, a model of three custom gradients: two read forward values, and one a variable."""

import sys

import tensorflow as tf


@tf.custom_gradient
def rounded(x, unused):
    slope = 3 * tf.exp(x)
    return tf.round(x), lambda upstream: (upstream * slope, None)


class Model(tf.Module):
    def __init__(self):
        self.w = tf.Variable(2.0, dtype=tf.float64)

    @tf.function(input_signature=[tf.TensorSpec([], tf.float64)])
    def __call__(self, x):
        @tf.custom_gradient
        def scaled(y):
            return y, lambda upstream: upstream * self.w

        return self.w * scaled(rounded(rounded(x, x), x))


tf.saved_model.save(Model(), sys.argv[1])
