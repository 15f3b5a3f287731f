"""A microphone with faults, which programs reach through real PortAudio.

It is a private PulseAudio server, paced in real time, that touches no sound card or user session.
It needs Debian's libportaudio2, pulseaudio, pulseaudio-utils and libasound2-plugins.

    with VirtualMic(folder) as mic:
        subprocess.Popen(["edge-asc", "listen", "--device", mic.name], env=mic.env)
        mic.play("clip.wav").wait()
        mic.freeze()
"""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import soundfile

from firmware_sim.server import Server


def available() -> bool:
    return all(shutil.which(program) for program in ("pulseaudio", "pactl", "paplay"))


class VirtualMic(Server):
    """`folder` holds its socket, so keep the path short."""

    name = "vmic"

    def __init__(self, folder: Path, rate: int = 48_000, channels: int = 2) -> None:
        self._folder, self._format = folder, f"rate={rate} channels={channels} format=s16le"
        self._server: subprocess.Popen[bytes] | None = None
        self._players: list[subprocess.Popen[bytes]] = []
        self._module = ""
        (folder / ".asoundrc").write_text(f"pcm.{self.name} {{ type pulse device {self.name} }}\n")
        self.env = os.environ | {
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
            "XDG_CONFIG_HOME": str(folder),
            "PULSE_SERVER": f"unix:{folder}/socket",
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={folder}/none",
            "JACK_NO_START_SERVER": "1",
        }

    def start(self) -> None:
        """Start the sound server, with the microphone plugged in."""
        self._server = subprocess.Popen(
            [
                "pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no",
                "--disable-shm=yes",
                "-L", f"module-null-sink sink_name=room {self._format} norewinds=1",
                "-L", f"module-native-protocol-unix socket={self._folder}/socket auth-anonymous=1",
            ],
            env=self.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )  # fmt: skip
        deadline = time.monotonic() + 30
        while True:
            try:
                return self.plug()
            except subprocess.CalledProcessError:
                if self._server.poll() is not None or time.monotonic() > deadline:
                    self.kill()
                    raise
                time.sleep(0.05)

    def kill(self) -> None:
        """The sound server dies, and whatever was playing with it."""
        for process in filter(None, [self._server, *self._players]):
            process.kill()
            process.wait()
        self._server, self._players = None, []

    def freeze(self) -> None:
        """The server stops answering, but its connections stay open."""
        self._signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._signal(signal.SIGCONT)

    def plug(self) -> None:
        self._module = self._control(
            "load-module", "module-remap-source", "master=room.monitor", f"source_name={self.name}"
        )

    def unplug(self) -> None:
        """The source goes, and the server moves its listeners to another one."""
        self._control("unload-module", self._module)

    def play(self, clip: Path | str) -> subprocess.Popen[bytes]:
        """Start playing a file into the microphone. Between files it gives digital silence."""
        copy = self._folder / f"clip{len(self._players)}.wav"  # paplay garbles a 24-bit FLAC
        soundfile.write(copy, *soundfile.read(clip, dtype="float32"), "PCM_16")
        command = ["paplay", "--device=room", str(copy)]
        self._players.append(subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL))
        return self._players[-1]

    def _signal(self, number: int) -> None:
        assert self._server, "the sound server is not running"
        self._server.send_signal(number)

    def _control(self, *arguments: str) -> str:
        done = subprocess.run(
            ["pactl", *arguments], env=self.env, capture_output=True, text=True, check=True
        )
        return done.stdout.strip()
