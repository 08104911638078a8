"""A real S3 on loopback, SeaweedFS, whose data lasts as long as the block."""

import itertools
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from corellium_eval.errors import EvalError
from corellium_eval.team._programs import HOST, find_program, reserve_port

BUCKET = "artifacts"
_REGION = "us-east-1"
_PARTS = ("s3", "master", "volume", "filer")
_PORTS = [f"{part}.port{kind}" for part in _PARTS for kind in ("", ".grpc")]
_START_SECONDS = 90
# It would make seven, which only take time.
_ONE_VOLUME = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}


class S3Server:
    """Its calls block."""

    def __init__(self, port: int) -> None:
        self.url = f"http://{HOST}:{port}"
        self.keys = {
            "AWS_ACCESS_KEY_ID": secrets.token_hex(8),
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
        }
        self.client: Any = boto3.Session(*self.keys.values(), region_name=_REGION).client(
            "s3",
            endpoint_url=self.url,
            config=Config(proxies={}, retries={"total_max_attempts": 1}, defaults_mode="legacy"),
        )
        self._numbers = itertools.count(1)

    def environment(self) -> dict[str, str]:
        """The variables that give a service a new, empty prefix. With them, boto3 looks for keys nowhere else."""
        return self.keys | {
            "CORELLIUM_ARTIFACTS_URL": f"s3://{BUCKET}/team-{next(self._numbers)}",
            "AWS_ENDPOINT_URL": self.url,
            "AWS_DEFAULT_REGION": _REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def contents(self, artifacts_url: str) -> list[str]:
        """The keys of a service's objects, and of its unfinished uploads."""
        where = {"Bucket": BUCKET, "Prefix": f"{artifacts_url.removeprefix(f's3://{BUCKET}/')}/"}
        pages = self.client.get_paginator("list_objects_v2").paginate(**where)
        unfinished = self.client.list_multipart_uploads(**where).get("Uploads", [])
        return [entry["Key"] for entry in (*filter(None, pages.search("Contents")), *unfinished)]

    def is_ready(self) -> bool:
        """It takes its very first write at once, and holds all others until it is 15 s old. No option changes that."""
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=BUCKET)
            for key in ("first", "second"):
                self.client.put_object(Bucket=BUCKET, Key=key, Body=b"ready")
        except (BotoCoreError, ClientError):
            return False
        return True


@contextmanager
def s3_server() -> Iterator[S3Server]:
    if (weed := find_program("weed")) is None:
        raise EvalError("SeaweedFS's weed was not found. Put its folder on PATH, or in TEST_SERVICES.")
    with ExitStack() as stack:
        # Not under TMPDIR, which may be too long for a socket's path.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="s3-", dir="/tmp")))
        ports = {name: stack.enter_context(reserve_port()).getsockname()[1] for name in _PORTS}
        server = S3Server(ports["s3.port"])
        stack.enter_context(closing(server.client))
        options = ports | {
            "ip": HOST,
            "ip.bind": HOST,
            "dir": folder,
            "master.telemetry": "false",
            "filer.localSocket": folder / "filer.sock",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        for part in _PARTS:  # No option moves these, and they outlast the process.
            socket = Path(f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock")
            stack.callback(socket.unlink, missing_ok=True)
        process = stack.enter_context(
            subprocess.Popen(
                [weed, f"-logdir={folder}", "server", "-s3", *(f"-{k}={v}" for k, v in options.items())],
                cwd=folder,
                env={"PATH": os.defpath, "HOME": str(folder), **_ONE_VOLUME, **server.keys},
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context((folder / "log").open("wb")),
                stderr=subprocess.STDOUT,
            )
        )
        stack.callback(process.kill)
        deadline = time.monotonic() + _START_SECONDS
        while not server.is_ready():
            if process.poll() is not None or time.monotonic() > deadline:
                log = (folder / "log").read_text(errors="replace")
                raise EvalError(f"SeaweedFS did not start:\n{log[-4000:]}")
            time.sleep(0.05)
        yield server
