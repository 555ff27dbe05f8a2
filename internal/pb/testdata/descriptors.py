"""Prints a FileDescriptorSet of the files in which TensorFlow declares the named messages and enums."""

import importlib
import sys

from google.protobuf import descriptor_pb2, descriptor_pool

# The messages that lie outside the package "tensorflow".
PACKAGES = {"CppShapeInferenceResult": "tensorflow.core"}


def main() -> None:
    importlib.import_module("tensorflow.core.util.saved_tensor_slice_pb2")
    importlib.import_module("tensorflow.core.protobuf.tensor_bundle_pb2")
    importlib.import_module("tensorflow.core.framework.cpp_shape_inference_pb2")
    pool = descriptor_pool.Default()
    files = descriptor_pb2.FileDescriptorSet()
    names = [f"{PACKAGES.get(name, 'tensorflow')}.{name}" for name in sys.argv[1:]]
    for file in {pool.FindFileContainingSymbol(name) for name in names}:
        file.CopyToProto(files.file.add())
    sys.stdout.buffer.write(files.SerializeToString())


if __name__ == "__main__":
    main()
