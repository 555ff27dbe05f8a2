"""Print, as JSON, the types for which TensorFlow has a CPU kernel: op to attribute to type numbers."""

import json
from collections import defaultdict

from tensorflow.python.framework import kernels

types = defaultdict(lambda: defaultdict(list))
for kernel in kernels.get_all_registered_kernels().kernel:
    if kernel.device_type == "CPU" and not kernel.label:
        for constraint in kernel.constraint:
            types[kernel.op][constraint.name] += constraint.allowed_values.list.type
print(json.dumps(types))
