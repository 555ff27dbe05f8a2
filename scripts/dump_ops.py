"""Write the signatures of TensorFlow's ops, sorted by name and without prose.

python scripts/dump_ops.py internal/opdef/ops.pb      (needs TensorFlow 2.19.1)
"""

import re
import sys
from pathlib import Path

from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.framework import test_ops


def registered_ops() -> list[op_def_pb2.OpDef]:
    ops = op_def_pb2.OpList.FromString(c_api.TF_GetBuffer(c_api.TF_GetAllOpList())).op
    # Only the Python package has TensorFlow's test ops, and plugins may want their names, such as Simple.
    for_tests = set(re.findall(r'_apply_op_helper\(\s*"([^"]+)"', Path(test_ops.__file__).read_text()))
    return sorted((op for op in ops if op.name not in for_tests), key=lambda op: op.name)


def strip_prose(op: op_def_pb2.OpDef) -> None:
    op.ClearField("summary")
    op.ClearField("description")
    if op.HasField("deprecation"):
        op.deprecation.ClearField("explanation")
    for part in (*op.input_arg, *op.output_arg, *op.attr):
        part.ClearField("description")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    ops = registered_ops()
    for op in ops:
        strip_prose(op)
    Path(sys.argv[1]).write_bytes(op_def_pb2.OpList(op=ops).SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
