"""A small image classifier, and an input for it."""

import numpy as np
import onnx

MODEL = """<ir_version: 8, opset_import: ["": 17]>
classifier (float[batch, 3, 8, 8] pixel_values) => (float[batch, 2] logits)
<float[3, 2] w = {1, 2, 3, 4, 5, 6}> {
    colours = ReduceMean<axes = [2, 3], keepdims = 0>(pixel_values)
    logits = MatMul(colours, w)
}"""
onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")
np.save("image.npy", np.ones((1, 3, 8, 8), np.float32))
