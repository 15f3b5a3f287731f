"""What runs on the device: engines, framing, smoothing, audio sources and outputs."""
