"""edge-asc tells a small device where it is from what it hears."""

import os

# ONNX Runtime reads this once, on import; its API switch comes too late.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
