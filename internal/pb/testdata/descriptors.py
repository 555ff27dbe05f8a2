"""Prints a FileDescriptorSet of the files in which TensorFlow declares the named messages and enums."""

import importlib
import mmap
import pathlib
import sys

import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool

# The messages that lie outside the package "tensorflow".
PACKAGES = {
    "CppShapeInferenceResult": "tensorflow.core",
    "RemoteTensorHandle": "tensorflow.eager",
    "ResourceDtypeAndShape": "tensorflow.eager",
}
MODULES = [
    "tensorflow.core.util.saved_tensor_slice_pb2",
    "tensorflow.core.protobuf.tensor_bundle_pb2",
    "tensorflow.core.protobuf.transport_options_pb2",
    "tensorflow.core.protobuf.remote_tensor_handle_pb2",
    "tensorflow.core.protobuf.named_tensor_pb2",
    "tensorflow.core.framework.cpp_shape_inference_pb2",
]
# Python has no modules for these, but their descriptors lie in the C++ library.
COMPILED = [
    "tensorflow/core/protobuf/worker.proto",
    "tensorflow/core/protobuf/master.proto",
    "tensorflow/core/protobuf/eager_service.proto",
    "xla/tsl/protobuf/coordination_service.proto",
    "xla/tsl/protobuf/distributed_runtime_payloads.proto",
]


def compiled_descriptor(name: str) -> descriptor_pb2.FileDescriptorProto:
    first_field, last_field = b"\n" + bytes([len(name)]) + name.encode() + b"\x12", b"b\x06proto3"
    for library in sorted(pathlib.Path(tf.sysconfig.get_lib()).glob("libtensorflow_*.so.2")):
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if (start := content.find(first_field)) >= 0:
                end = content.find(last_field, start) + len(last_field)
                return descriptor_pb2.FileDescriptorProto.FromString(content[start:end])
    raise LookupError(f"no library of TensorFlow holds {name}")


def main() -> None:
    for module in MODULES:
        importlib.import_module(module)
    files = descriptor_pb2.FileDescriptorSet(file=map(compiled_descriptor, COMPILED))
    found = {kind.name for file in files.file for kind in [*file.message_type, *file.enum_type]}
    names = [f"{PACKAGES.get(name, 'tensorflow')}.{name}" for name in set(sys.argv[1:]) - found]
    for file in {descriptor_pool.Default().FindFileContainingSymbol(name) for name in names}:
        file.CopyToProto(files.file.add())
    sys.stdout.buffer.write(files.SerializeToString())


if __name__ == "__main__":
    main()
