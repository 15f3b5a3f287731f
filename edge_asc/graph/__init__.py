"""One description of a tensor graph, and its writers for ONNX and TFLite."""
