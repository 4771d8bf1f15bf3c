"""The model file and ONNX."""
