"""One real `corellium-mcp serve --http`, which can be ended and started again on its port."""

import json
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corellium_eval.bench.servers import corellium_command
from corellium_eval.errors import EvalError
from corellium_eval.team._programs import HOST

_PATIENCE_SECONDS = 120


class Replica:
    """Its calls block."""

    process: subprocess.Popen[bytes]

    def __init__(self, port: int, folder: Path, environment: Mapping[str, str]) -> None:
        self.port = port
        self.url = f"http://{HOST}:{port}"
        self.folder = folder
        self._environment = environment
        self._starts = 0
        folder.mkdir(parents=True)

    @property
    def environment(self) -> dict[str, str]:
        """Unless the settings say otherwise, it shares no folder with another."""
        return {"CORELLIUM_STATE_DIR": str(self.folder / "state"), **self._environment}

    @property
    def is_running(self) -> bool:
        return self._starts > 0 and self.process.poll() is None

    @property
    def log(self) -> str:
        """All that it has printed, over all of its starts."""
        return (self.folder / "log").read_text(errors="replace")

    def logged(self, message: str | None = None) -> list[dict[str, Any]]:
        """The log's JSON lines, or those with this message."""
        lines = [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if message in (None, line.get("message"))]

    def start(self) -> None:
        self.launch()
        self.wait_until_listening()

    def launch(self) -> None:
        if self.is_running:
            return
        with (self.folder / "log").open("ab") as log:
            self._starts = len(self.logged("Listening")) + 1
            self.process = subprocess.Popen(
                [*corellium_command(), "--http", f"{HOST}:{self.port}"],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while len(self.logged("Listening")) < self._starts:
            if not self.is_running or time.monotonic() > deadline:
                raise EvalError(f"A replica did not start. Its log ends:\n{self.log[-4000:]}")
            time.sleep(0.02)

    def terminate(self) -> None:
        """SIGTERM. It drains meanwhile: `wait` for its end."""
        if self.is_running:
            self.process.terminate()

    def kill(self) -> None:
        if self.is_running:
            self.process.kill()
            self.process.wait()

    def wait(self, seconds: float = _PATIENCE_SECONDS) -> int:
        """Its exit status."""
        try:
            return self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise EvalError(
                f"A replica did not end in {seconds} s. Its log ends:\n{self.log[-4000:]}"
            ) from None
