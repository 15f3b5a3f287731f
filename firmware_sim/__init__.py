"""Simulated devices: a virtual microphone, emulated ARM boards and TFLite Micro."""
