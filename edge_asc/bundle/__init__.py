"""Exported models: the manifest, and reading and writing the files that it lists."""
