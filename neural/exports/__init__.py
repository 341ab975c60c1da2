"""Exporting our second-order networks to ONNX and PyTorch."""
