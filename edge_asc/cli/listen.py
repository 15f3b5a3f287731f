"""`edge-asc listen`."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from edge_asc.cli import options


def _flag(name: str, text: str) -> Any:
    """Unset, it is None, so that the environment and the settings file have their say."""
    return click.option(name, is_flag=True, default=None, help=text)


device = click.option(
    "--device",
    metavar="NAME",
    help="A microphone, from `edge-asc devices`. A part of its name does.",
)
source = click.option(
    "--input", metavar="FILE|-|URL", help="A file, standard input, or an RTSP or HTTP stream."
)
config = click.option(
    "--config",
    type=click.Path(path_type=Path),
    envvar="EDGE_ASC_CONFIG",
    metavar="FILE",
    help="Read the settings of `listen` from a TOML file.",
)
rate = click.option(
    "--rate", metavar="HZ", help="Of raw s16le on standard input, or to open a microphone at."
)
channels = click.option(
    "--channels", metavar="N", help="Goes with --rate. Raw audio has 1 unless told."
)


@click.command()
@device
@source
@_flag("--demo", "Hear a synthetic signal. It needs no microphone.")
@rate
@channels
@options.channel
@click.option("--duration", metavar="SECONDS", help="Stop so far into the stream.")
@options.model
@options.runtime
@options.as_json
@_flag("--plain", "Print lines in a terminal too, in place of the display.")
@_flag("--changes", "Print only changes of scene.")
@click.option("--dwell", metavar="SECONDS", help="How long a new scene must lead. Default: 5.")
@click.option("--hysteresis", metavar="P", help="By how much probability. Default: 0.2.")
@click.option(
    "--memory-budget",
    metavar="SIZE",
    help="Stop above this peak resident memory: 80MiB, say, or none. By default, the model's own.",
)
@click.option("--mqtt", metavar="URL", help="Publish to mqtt://[USER@]HOST[:PORT], or mqtts://.")
@click.option("--mqtt-password-file", metavar="FILE", help="Or set EDGE_ASC_MQTT_PASSWORD.")
@click.option("--mqtt-ca", metavar="FILE", help="Trust this certificate authority alone.")
@click.option("--mqtt-discovery", metavar="PREFIX", help="Home Assistant's prefix, or none.")
@click.option("--name", help="What this listener is called in MQTT and Home Assistant.")
@config
def command(config: Path | None, as_json: bool, **flags: Any) -> None:
    """Name the scene, about once a second.

    It hears the default microphone unless told otherwise. Any option can also be set in the
    --config file (memory_budget = "80MiB") or the environment (EDGE_ASC_MEMORY_BUDGET=80MiB).
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        from edge_asc.runtime.session import listen
        from edge_asc.runtime.settings import load_settings

        listen(load_settings(config, flags | {"json": as_json or None}))


def _interrupt(*_: object) -> None:
    """Unwind once. Tidying up is brief, and a second signal must not break into it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt
