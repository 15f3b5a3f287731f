"""Bytes to blocks of audio: files, pipes and network streams."""
