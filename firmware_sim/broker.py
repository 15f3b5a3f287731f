"""A private mosquitto on loopback, for tests and benchmarks of the MQTT output."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from firmware_sim.server import Server

_MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


class Broker(Server):
    """`url` is open to all. `tls_url` needs `password`, and trust in `certificate`."""

    def __init__(self, folder: Path) -> None:
        with socket.socket() as plain, socket.socket() as secure:
            for unused in (plain, secure):
                unused.bind(("127.0.0.1", 0))
            self.port, tls_port = plain.getsockname()[1], secure.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.tls_url = f"mqtts://listener@127.0.0.1:{tls_port}"
        self.password = os.urandom(8).hex()
        self.certificate, self._config = folder / "broker.crt", folder / "mosquitto.conf"
        key, users = folder / "broker.key", folder / "users"
        commands: list[list[str | Path]] = [
            ["mosquitto_passwd", "-c", "-b", users, "listener", self.password],
            [
                "openssl", "req", "-x509", "-nodes", "-newkey", "ec",
                "-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", "/CN=broker",
                "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", self.certificate,
            ],
        ]  # fmt: skip
        for command in commands:
            subprocess.run(command, check=True, capture_output=True)
        self._config.write_text(
            f"user {getpass.getuser()}\nper_listener_settings true\n"
            f"listener {tls_port} 127.0.0.1\npassword_file {users}\n"
            f"certfile {self.certificate}\nkeyfile {key}\n"
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\n"
        )

    @staticmethod
    def available() -> bool:
        return bool(_MOSQUITTO and shutil.which("openssl"))

    def start(self) -> None:
        """It keeps nothing from an earlier run."""
        command = [_MOSQUITTO or "mosquitto", "-c", str(self._config)]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while self.process.poll() is None:
            with socket.socket() as client:
                if not client.connect_ex(("127.0.0.1", self.port)):
                    return
            time.sleep(0.02)
        raise subprocess.CalledProcessError(self.process.returncode, command)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
