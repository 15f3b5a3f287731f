"""The `edge-asc` command. Each subcommand is the `command` of one module, loaded only when called.

Results go to standard output and all else to standard error. The exit status is 0 on success,
1 when a check fails, and 2 on bad usage or input.
"""

import os
import sys
from importlib import import_module

import click

from edge_asc.errors import EdgeAscError
from edge_asc.text import printable

COMMANDS = (
    "listen", "classify", "devices", "record", "adapt", "doctor", "budget", "bench", "service",
    "train", "evaluate", "export", "audit",
)  # fmt: skip

# The extra that brings each optional package.
EXTRAS = {
    "matplotlib": "train",
    "onnx": "train",
    "onnxruntime": "onnx",
    "paho": "mqtt",
    "scipy": "train",
    "sklearn": "train",
    "tflite_micro": "dev",
    "threadpoolctl": "train",
}


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="edge-asc")
def cli() -> None:
    """Tell where a device is from what it hears."""


def explain(error: Exception) -> str:
    """One line on a user's mistake. Any other error is a bug, and is raised again."""
    if isinstance(error, EdgeAscError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if isinstance(error, ModuleNotFoundError):
        package = (error.name or "").partition(".")[0]
        if package in ("ai_edge_litert", "flatbuffers"):
            return "this needs ai-edge-litert, which is made for 64-bit Linux and Apple silicon"
        if extra := EXTRAS.get(package):
            return (
                f"this needs {package}, from the [{extra}] extra: "
                f"in the edge-asc folder, run pip install '.[{extra}]'"
            )
    raise error


def main() -> None:
    # The work is many small products; BLAS threads would only spin and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        cli(prog_name="edge-asc")
    except Exception as error:
        click.echo(f"edge-asc: {printable(explain(error))}", err=True)
        sys.exit(2)
