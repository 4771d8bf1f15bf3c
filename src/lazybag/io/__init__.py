"""Files: tables in, and predictions, models and ONNX graphs out."""
