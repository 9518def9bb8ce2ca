"""The model, which each worker loads as it starts."""

import os

import numpy
import onnxruntime

session = onnxruntime.InferenceSession(
    os.environ.get("MODEL", "/srv/model.onnx"),
    providers=["CUDAExecutionProvider", "CPUExecutionProvider"],
)


def embed(features: list[float]) -> list[float]:
    [embedding] = session.run(None, {"features": numpy.array(features, numpy.float32)})
    return [float(value) for value in embedding]
