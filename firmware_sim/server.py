"""What the simulated servers have in common."""

from abc import ABC, abstractmethod
from typing import Self


class Server(ABC):
    """Entering starts it and leaving kills it. In between, it may be killed and started again."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def kill(self) -> None: ...

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
