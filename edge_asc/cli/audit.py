"""`edge-asc audit`."""

import json
import sys

import click

from edge_asc.cli import options

YEARS = [f"dcase{year}" for year in range(2020, 2026)]


def _dimensions(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, int]:
    dims = {}
    for text in given:
        name, _equals, size = text.rpartition("=")
        if not (name and size.isdecimal() and len(size) < 10 and int(size)):
            raise click.BadParameter(f"'{text}' is not NAME=SIZE, as in time=51")
        dims[name] = int(size)
    return dims


@click.command()
@click.argument("target", metavar="FILE_OR_BUNDLE")
@click.option(
    "--rules",
    type=click.Choice(YEARS, case_sensitive=False),
    multiple=True,
    help="The year to judge by. May be repeated. By default, all six.",
)
@click.option(
    "--dim",
    "dims",
    metavar="NAME=SIZE",
    multiple=True,
    callback=_dimensions,
    help="Fix a symbolic dimension of the input. May be repeated. A batch is 1 by default.",
)
@click.option(
    "--inferences",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many times the model runs on a 1 s clip. By default, as its framing says, or once.",
)
@click.option(
    "--frontend",
    metavar="PREFIX",
    help="Vouch that operators whose names start so are fixed feature extraction, not counted.",
)
@options.as_json
def command(
    target: str,
    rules: tuple[str, ...],
    dims: dict[str, int],
    inferences: int | None,
    frontend: str | None,
    as_json: bool,
) -> None:
    """Check a model against the DCASE low-complexity rules.

    Takes anyone's .onnx or .tflite file, a bundle, or a shipped model's name, and runs nothing
    from it. Exits with 1 if any of the rules that it judges by is broken.
    """
    from edge_asc.audit import audit, report

    found = audit(target, rules=rules, dims=dims, inferences=inferences, frontend=frontend)
    click.echo(json.dumps(report.as_json(found)) if as_json else report.as_text(found))
    if not found.passed:
        sys.exit(1)
