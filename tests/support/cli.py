"""The real command in a child process, with a home folder of its own and none of the caller's settings."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = (sys.executable, "-m", "corellium_mcp")


class Cli:
    def __init__(self, folder: Path):
        self.home, self.cwd, self.state = folder / "home", folder / "work", folder / "state"
        self.home.mkdir()
        self.cwd.mkdir()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "PYTHONUTF8": "1",
            "DOCKER_HOST": f"unix://{folder}/no-docker.sock",
            "CORELLIUM_STATE_DIR": str(self.state),
            "CORELLIUM_SANDBOX": "process",
            "CORELLIUM_POOL_SIZE": "0",
        }

    def use(self, simulator):
        self.env |= {
            "CORELLIUM_API_HOST": simulator.origin,
            "CORELLIUM_API_TOKEN": simulator.token,
            "CORELLIUM_CA_BUNDLE": str(simulator.ca_bundle),
        }
        return self

    def start(self, *args, env=None, **options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*COMMAND, *map(str, args)],
            cwd=self.cwd,
            env=self.env | (env or {}),
            encoding="utf-8",
            **streams | {"start_new_session": True} | options,  # so that it never finds the tester's terminal
        )

    def __call__(self, *args, stdin="", env=None, status=0):
        with self.start(*args, env=env) as child:
            try:
                stdout, stderr = child.communicate(stdin, timeout=150)
            finally:
                child.kill()
        assert "Traceback" not in stderr, stderr
        assert child.returncode == status, f"{stdout}\n{stderr}"
        return subprocess.CompletedProcess(args, child.returncode, stdout, stderr)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)
