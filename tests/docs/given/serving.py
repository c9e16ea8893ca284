import onnx

text = """<ir_version: 9, opset_import: ["": 18]>
g (float[n, 3, 224, 224] image) => (float[n, 3] scores) {
    p = GlobalAveragePool(image) scores = Flatten(p)
}"""
onnx.save(onnx.parser.parse_model(text), "classifier.onnx")
