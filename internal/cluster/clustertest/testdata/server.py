"""Serves as the task that TF_CONFIG names, until its input ends."""

import json
import os
import sys

import tensorflow as tf

config = json.loads(os.environ["TF_CONFIG"])
server = tf.distribute.Server(config["cluster"], config["task"]["type"], config["task"]["index"], protocol="grpc")
print("ready", flush=True)
sys.stdin.read()
os._exit(0)  # a started server cannot be stopped
