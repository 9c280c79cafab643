"""Why a function takes the plain path."""

import linecache
from pathlib import Path


class Obstacle(Exception):
    """Something that cannot be compiled, with its place where that is known."""

    def __init__(self, reason: str, file: str = "", line: int = 0) -> None:
        super().__init__(reason, file, line)
        self.reason = reason
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if not self.line:
            return self.reason
        place = f"{self.reason}, in {Path(self.file).name} line {self.line}"
        text = linecache.getline(self.file, self.line).strip()
        return f"{place}: {text}" if text else place
