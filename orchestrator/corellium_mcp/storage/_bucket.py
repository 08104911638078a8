"""Artifacts' bytes in S3. Keys, region and endpoint are boto3's own business: the AWS_* variables."""

import contextlib
import errno
import tempfile
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from corellium_bridge.config import MIB
from corellium_mcp.storage._blobs import NewBlob

# S3 takes 10,000 parts, so one artifact can have 156 GiB.
PART_BYTES = 16 * MIB
ATTEMPTS = 3
_GONE = ("NoSuchKey", "NoSuchUpload")


class Bucket:
    advice = "Check CORELLIUM_ARTIFACTS_URL, the AWS_* variables and the bucket's permissions."
    is_local = False

    def __init__(self, url: str, connections: int) -> None:
        self.name = url
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._config = Config(
            connect_timeout=3,
            read_timeout=30,
            retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
            max_pool_connections=connections,
        )
        self._connecting = threading.Lock()
        self._client: Any = None

    def create(self, id: str) -> NewBlob:
        return _NewObject(self._s3(), self._where(id))

    def open(self, id: str) -> BinaryIO:
        with _as_os_errors():
            return cast(BinaryIO, _Body(self._s3().get_object(**self._where(id))["Body"]))

    def read(self, id: str, offset: int, length: int) -> bytes:
        with _as_os_errors():
            answer = self._s3().get_object(**self._where(id), Range=f"bytes={offset}-{offset + length - 1}")
            return cast(bytes, answer["Body"].read())

    def delete(self, id: str, *, unfinished: bool) -> None:
        s3, where = self._s3(), self._where(id)
        with _as_os_errors():
            begun = s3.list_multipart_uploads(Bucket=self._bucket, Prefix=where["Key"]) if unfinished else {}
        for upload in begun.get("Uploads", ()):
            with contextlib.suppress(FileNotFoundError), _as_os_errors():
                s3.abort_multipart_upload(**where, UploadId=upload["UploadId"])
        with contextlib.suppress(FileNotFoundError), _as_os_errors():
            s3.delete_object(**where)

    def ping(self) -> None:
        with _as_os_errors():
            self._s3().list_objects_v2(Bucket=self._bucket, Prefix=self._prefix, MaxKeys=1)

    def close(self) -> None:
        if self._client is not None:
            self._client.close()

    def _s3(self) -> Any:
        with self._connecting, _as_os_errors():
            self._client = self._client or boto3.Session().client("s3", config=self._config)
        return self._client

    def _where(self, id: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + id}


class _NewObject:
    """boto3's own upload pulls from a file, and would hold a thread for as long as the sender takes."""

    def __init__(self, s3: Any, where: dict[str, str]) -> None:
        self._s3 = s3
        self._where = where
        self._parts: list[dict[str, Any]] = []
        # Not in memory, since a run may write many at once. It has no name, so a crash leaves nothing.
        self._part = tempfile.SpooledTemporaryFile(MIB)  # noqa: SIM115

    def write(self, chunk: bytes) -> None:
        if self._part.tell() >= PART_BYTES:
            self._send_part()
        self._part.write(chunk)

    def finish(self) -> None:
        with _as_os_errors():
            if self._parts:
                self._send_part()
                self._s3.complete_multipart_upload(**self._where, MultipartUpload={"Parts": self._parts})
            else:
                self._part.seek(0)
                self._s3.put_object(**self._where, Body=self._part)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._part.close()

    def _send_part(self) -> None:
        number = len(self._parts) + 1
        self._part.seek(0)
        with _as_os_errors():
            if number == 1:
                self._where["UploadId"] = self._s3.create_multipart_upload(**self._where)["UploadId"]
            answer = self._s3.upload_part(**self._where, PartNumber=number, Body=self._part)
        self._parts.append({"PartNumber": number, "ETag": answer["ETag"]})
        self._part.seek(0)
        self._part.truncate()


class _Body(contextlib.AbstractContextManager["_Body"]):
    def __init__(self, body: Any) -> None:
        self._body = body

    def read(self, size: int) -> bytes:
        with _as_os_errors():
            return cast(bytes, self._body.read(size))

    def __exit__(self, *_: object) -> None:
        self._body.close()


@contextlib.contextmanager
def _as_os_errors() -> Iterator[None]:
    """boto3's own words name the endpoint, so they stay in the cause."""
    try:
        yield
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        raise OSError(errno.ENOENT if code in _GONE else errno.EIO, f"S3 answered {code}") from error
    except (BotoCoreError, ValueError) as error:
        raise OSError(errno.EIO, f"S3 could not be used ({type(error).__name__})") from error
