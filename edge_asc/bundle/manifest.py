"""manifest.json: all that the runtime must know about a model besides its graph."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from edge_asc.errors import EdgeAscError

FORMAT_VERSION = 1
MAX_FRAME_VALUES = 2_000_000


@dataclass(frozen=True)
class Framing:
    """How audio is cut for a model. Lengths are in samples at `sample_rate`."""

    sample_rate: int
    frame_samples: int
    hop_samples: int
    channels: int
    min_input_rate: int  # audio at a lower rate lacks bands that the model needs

    def __post_init__(self) -> None:
        if not (
            all(type(value) is int for value in asdict(self).values())
            and 1000 <= self.sample_rate <= 192_000
            and self.channels in (1, 2)
            and 0 < self.hop_samples <= self.frame_samples <= MAX_FRAME_VALUES // self.channels
        ):
            raise ValueError("the sample rate, frame, hop or channel count is out of range")

    @property
    def frame_seconds(self) -> float:
        return self.frame_samples / self.sample_rate

    @property
    def hop_seconds(self) -> float:
        return self.hop_samples / self.sample_rate


@dataclass(frozen=True)
class Smoothing:
    """How the probabilities of n frames become one answer.

    With the rule "sum", the mean log-probabilities are scaled by `n ** growth / temperature`.
    A growth of 1 is the plain sum, but neighbouring frames are not independent evidence.
    With "vote", the probabilities are the shares of frames that each label won.
    """

    rule: str = "sum"
    seconds: float = 10.0
    temperature: float = 1.0
    growth: float = 1.0

    def __post_init__(self) -> None:
        if not (
            self.rule in ("sum", "vote")
            and 0 <= self.seconds <= 3600
            and self.temperature > 0
            and 0 <= self.growth <= 1
        ):
            raise ValueError("the smoothing settings are out of range")


@dataclass(frozen=True)
class Thresholds:
    silent_dbfs: float = -90.0  # a frame below this level is `silent`
    margin: float = 0.1  # a best scene that leads the next by less is `uncertain`

    def __post_init__(self) -> None:
        if not (self.silent_dbfs < 0 <= self.margin <= 1):
            raise ValueError("the thresholds are out of range")


@dataclass(frozen=True)
class Manifest:
    name: str
    labels: list[str]
    framing: Framing
    recipe: dict[str, Any]
    groups: dict[str, str] = field(default_factory=dict)  # label to group
    smoothing: Smoothing = Smoothing()
    thresholds: Thresholds = Thresholds()
    licence: str = ""
    accuracy: dict[str, Any] = field(default_factory=dict)  # measured figures, and their method
    memory_budget_mib: dict[str, int] = field(default_factory=dict)  # peak resident, per engine
    files: dict[str, str] = field(default_factory=dict)  # name to SHA-256

    def __post_init__(self) -> None:
        names = [self.name, self.licence, *self.labels, *self.groups.values(), *self.files.values()]
        if not all(isinstance(name, str) for name in names):
            raise TypeError("a name, label, group or digest is not text")
        if not 2 <= len(self.labels) == len(set(self.labels)):
            raise ValueError("it needs two or more distinct labels")
        if not all(budget > 0 for budget in self.memory_budget_mib.values()):
            raise ValueError("a memory budget is not positive")

    def to_json(self) -> str:
        fields = asdict(self)
        flat = {"format_version": FORMAT_VERSION, **fields.pop("framing"), **fields}
        return json.dumps(flat, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: bytes, source: str) -> "Manifest":
        """Parse the manifest of `source`, which errors name. Unknown keys are passed over."""
        try:
            fields = json.loads(text)
            if fields["format_version"] > FORMAT_VERSION:
                raise EdgeAscError(
                    f"{source} has format version {fields['format_version']}, newer than this "
                    f"edge-asc reads ({FORMAT_VERSION}); upgrade edge-asc"
                )
            fields["framing"] = Framing(**{key: fields[key] for key in Framing.__annotations__})
            fields["smoothing"] = Smoothing(**fields["smoothing"])
            fields["thresholds"] = Thresholds(**fields["thresholds"])
            return cls(**{key: fields[key] for key in cls.__annotations__})
        except KeyError as error:
            raise EdgeAscError(f"{source} is damaged: its manifest lacks {error}") from error
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise EdgeAscError(f"{source} is damaged: bad manifest ({error})") from error
