"""Calls a server as TensorFlow Serving's Python clients do: with grpcio, and TensorFlow's own protos.

Usage: client.py ADDRESS PROBE_BASE_PATH [CORPUS]
"""

import sys

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory, wrappers_pb2
from tensorflow.core.example import example_pb2
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import meta_graph_pb2

# Serving's package is not installed with TensorFlow, so its messages are declared here, apart from the
# server's schemas. A field is name=number:type, where *type repeats and {type} is a map from strings.
SPEC = "model_spec=1:ModelSpec"
MESSAGES = {
    "ModelSpec": "name=1:string version=2:google.protobuf.Int64Value signature_name=3:string version_label=4:string",
    "PredictRequest": f"{SPEC} inputs=2:{{TensorProto}} output_filter=3:*string client_id=6:bytes",
    "PredictResponse": "outputs=1:{TensorProto} model_spec=2:ModelSpec",
    "ExampleList": "examples=1:*Example",
    "ExampleListWithContext": "examples=1:*Example context=2:Example",
    "Input": "example_list=1:ExampleList example_list_with_context=2:ExampleListWithContext",
    "Class": "label=1:string score=2:float",
    "Classifications": "classes=1:*Class",
    "ClassificationResult": "classifications=1:*Classifications",
    "ClassificationRequest": f"{SPEC} input=2:Input",
    "ClassificationResponse": "result=1:ClassificationResult model_spec=2:ModelSpec",
    "Regression": "value=1:float",
    "RegressionResult": "regressions=1:*Regression",
    "RegressionRequest": f"{SPEC} input=2:Input",
    "RegressionResponse": "result=1:RegressionResult model_spec=2:ModelSpec",
    "InferenceTask": f"{SPEC} method_name=2:string",
    "InferenceResult": f"{SPEC} classification_result=2:ClassificationResult regression_result=3:RegressionResult",
    "MultiInferenceRequest": "tasks=1:*InferenceTask input=2:Input",
    "MultiInferenceResponse": "results=1:*InferenceResult",
    "SignatureDefMap": "signature_def=1:{SignatureDef}",
    "GetModelMetadataRequest": f"{SPEC} metadata_field=2:*string",
    "GetModelMetadataResponse": f"{SPEC} metadata=2:{{google.protobuf.Any}}",
    "StatusProto": "error_code=1:int32 error_message=2:string",
    "ModelVersionStatus": "version=1:int64 state=2:int32 status=3:StatusProto",
    "GetModelStatusRequest": SPEC,
    "GetModelStatusResponse": "model_version_status=1:*ModelVersionStatus",
    "Specific": "versions=1:*int64",
    "Policy": "specific=102:Specific",
    "ModelConfig": "name=1:string base_path=2:string model_platform=4:string model_version_policy=7:Policy "
    "version_labels=8:{int64}",
    "ModelConfigList": "config=1:*ModelConfig",
    "ModelServerConfig": "model_config_list=1:ModelConfigList",
    "ReloadConfigRequest": "config=1:ModelServerConfig",
    "ReloadConfigResponse": "status=1:StatusProto",
}
AVAILABLE = 30
Field = descriptor_pb2.FieldDescriptorProto


def add_field(message, name, number, kind):
    field = message.field.add(name=name, number=number, label=Field.LABEL_OPTIONAL)
    if kind.startswith("{"):
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry", options={"map_entry": True})
        add_field(entry, "key", 1, "string")
        add_field(entry, "value", 2, kind.strip("{}"))
        kind = "*" + entry.name
    if kind.startswith("*"):
        field.label, kind = Field.LABEL_REPEATED, kind[1:]
    if kind.islower():
        field.type = Field.Type.Value("TYPE_" + kind.upper())
    else:
        field.type, field.type_name = Field.TYPE_MESSAGE, kind


def declare():
    used = [any_pb2, wrappers_pb2, example_pb2, tensor_pb2, meta_graph_pb2]
    file = descriptor_pb2.FileDescriptorProto(
        name="client.proto", package="tensorflow.serving", syntax="proto3", dependency=[m.DESCRIPTOR.name for m in used]
    )
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for field in fields.split():
            field_name, number, kind = field.replace("=", ":").split(":")
            add_field(message, field_name, int(number), kind)
    declared = descriptor_pool.Default().AddSerializedFile(file.SerializeToString()).message_types_by_name
    return {name: message_factory.GetMessageClass(declared[name]) for name in MESSAGES}


TYPES = declare()
CHANNEL = grpc.insecure_channel(sys.argv[1], options=[("grpc.enable_http_proxy", 0)])


def call(method, stem, **fields):
    request, response = TYPES[stem + "Request"], TYPES[stem + "Response"]
    stub = CHANNEL.unary_unary("/tensorflow.serving." + method, request.SerializeToString, response.FromString)
    return stub(request(**fields), timeout=60)


def predict(spec, **inputs):
    protos = {key: tf.make_tensor_proto(value) for key, value in inputs.items()}
    return call("PredictionService/Predict", "Predict", model_spec=spec, inputs=protos, client_id=b"unused")


def example(x):
    return tf.train.Example(features={"feature": {"x": {"float_list": {"value": [x]}}}})


def reload(*models):
    config = {"model_config_list": {"config": [{"model_platform": "tensorflow", **model} for model in models]}}
    return call("ModelService/HandleReloadConfigRequest", "ReloadConfig", config=config)


def check_every_type():
    names = {"float32": "FLOAT", "float64": "DOUBLE", "float16": "HALF"}
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    for name in [*names, *integers, "bfloat16", "bool", "complex64", "complex128"]:
        for value in (np.arange(-3, 3).reshape(2, 3), np.array(-1), np.zeros((0, 2)), np.arange(30_000)):
            sent = (value * (1 + 2j) if "complex" in name else value).astype(tf.as_dtype(name).as_numpy_dtype)
            got = predict({"name": "m", "signature_name": names.get(name, name.upper())}, **{"in": sent}).outputs["out"]
            assert not got.tensor_content
            got = tf.make_ndarray(got)
            assert got.dtype == sent.dtype and np.array_equal(got, sent), (name, got, sent)
    got = predict({"name": "m", "signature_name": "STRING"}, **{"in": [b"\xff\0", b""]}).outputs["out"]
    assert list(got.string_val) == [b"\xff\0", b""]


def check_examples():
    shared = {"example_list_with_context": {"context": example(4), "examples": [tf.train.Example(), example(1)]}}
    classify, regress = ({"name": "m", "signature_name": key} for key in ("classify", "regress"))
    result = call("PredictionService/Classify", "Classification", model_spec=classify, input=shared).result
    assert [(c.classes[0].label, c.classes[0].score) for c in result.classifications] == [("4", 8), ("1", 2)]
    result = call("PredictionService/Regress", "Regression", model_spec=regress, input=shared).result
    assert [r.value for r in result.regressions] == [8, 2]
    tasks = [{"model_spec": s, "method_name": "tensorflow/serving/" + s["signature_name"]} for s in (classify, regress)]
    first, second = call("PredictionService/MultiInference", "MultiInference", tasks=tasks, input=shared).results
    assert len(first.classification_result.classifications) == 2 and second.regression_result == result


def check_management(base):
    policy = {"model_version_policy": {"specific": {"versions": [2]}}, "version_labels": {"stable": 2}}
    assert reload({"name": "again", "base_path": base, **policy}).status.error_code == 0
    response = predict({"name": "again", "version_label": "stable"}, x=[[3.0]])
    assert response.model_spec.version.value == 2 and list(response.outputs["y"].float_val) == [6]
    (state,) = call("ModelService/GetModelStatus", "GetModelStatus", model_spec={"name": "again"}).model_version_status
    assert (state.version, state.state, state.status.error_code) == (2, AVAILABLE, 0)
    response = call(
        "PredictionService/GetModelMetadata",
        "GetModelMetadata",
        model_spec={"name": "again", "version": {"value": 2}},
        metadata_field=["signature_def"],
    )
    signatures = TYPES["SignatureDefMap"]()
    assert response.metadata["signature_def"].Unpack(signatures)
    assert signatures.signature_def["serving_default"].inputs["x"].name == "x:0"
    try:
        predict({"name": "m"}, x=[[3.0]])
        raise AssertionError("a model that was removed still answers")
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.NOT_FOUND, error


def check_servings_models(corpus):
    folders = {"two": "serving_snappy_index", "three": "serving_half_plus_three", "counter": "serving_counter"}
    reload(*({"name": name, "base_path": f"{corpus}/{folder}/model"} for name, folder in folders.items()))
    assert list(predict({"name": "two"}, x=[2.0]).outputs["y"].float_val) == [3]
    spec, examples = {"name": "three", "signature_name": "tensorflow/serving/regress"}, {"examples": [example(2)]}
    response = call("PredictionService/Regress", "Regression", model_spec=spec, input={"example_list": examples})
    assert response.result.regressions[0].value == 4
    for count in (1, 2):
        assert predict({"name": "counter", "signature_name": "incr_counter"}).outputs["output"].float_val[0] == count


check_every_type()
check_examples()
check_management(sys.argv[2])
if len(sys.argv) > 3:
    check_servings_models(sys.argv[3])
print("every call was answered as expected")
