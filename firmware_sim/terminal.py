"""A command on a pseudo-terminal, so that it draws what a person would see."""

import os
import pty
import subprocess
import termios
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress


@contextmanager
def on_terminal(
    command: Sequence[str], env: Mapping[str, str] = os.environ, columns: int = 80
) -> Iterator[tuple[subprocess.Popen[bytes], bytearray]]:
    """The process and all it has drawn so far. Leaving the context ends it with SIGTERM."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, columns))
    unset = ("COLUMNS", "LINES", "NO_COLOR")
    env = {name: env[name] for name in env if name not in unset} | {"TERM": "xterm"}
    process = subprocess.Popen(command, stdout=device, stderr=device, env=env)
    os.close(device)
    drawn = bytearray()

    def watch() -> None:
        with suppress(OSError):  # how Linux says that the other side has closed
            while data := os.read(screen, 2**16):
                drawn.extend(data)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield process, drawn
    finally:
        process.terminate()
        process.wait()
        watcher.join()
        os.close(screen)
