"""Options that several commands share."""

import click

model = click.option(
    "--model",
    metavar="NAME|PATH",
    help="A shipped model (scenes15, the default, or esc10), a bundle folder or its zip.",
)
runtime = click.option(
    "--runtime",
    type=click.Choice(["tflite", "onnx"]),
    help="The engine. By default, the lightest one installed.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
channel = click.option(
    "--channel",
    type=click.IntRange(min=1),
    metavar="N",
    help="Hear only this channel, counted from 1. By default, the loudest in each frame.",
)
seed = click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="The same seed gives the same model.",
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="How many processes to use. By default, one per core.",
)
