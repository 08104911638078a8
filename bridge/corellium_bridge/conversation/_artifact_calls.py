"""The `artifacts.*` calls of one run."""

import asyncio
import contextlib
import functools
import tempfile
import warnings
from collections.abc import Awaitable, Callable
from typing import IO, Any

import orjson

from corellium_bridge import jsonio
from corellium_bridge._offload import in_thread
from corellium_bridge._outcome import Shown
from corellium_bridge.analysis._parsers import Parsers
from corellium_bridge.artifacts._writing import Draft
from corellium_bridge.calls._messages import (
    ArtifactName,
    ArtifactOpen,
    ArtifactParse,
    ArtifactPart,
    ArtifactRange,
    ArtifactRef,
    ArtifactShow,
    PackageRef,
    checked,
)
from corellium_bridge.config import MIB
from corellium_bridge.conversation._images import shown_from
from corellium_bridge.errors import CallError
from corellium_bridge.replies import Reply
from corellium_bridge.session import Session

MAX_READ_BYTES = 8 * MIB
MAX_LISTED = 100_000
MAX_DRAFTS = 16
MAX_SHOWN = 8

Header = dict[str, Any]


class ArtifactCalls:
    def __init__(self, session: Session, warn: Callable[[str], None] = warnings.warn) -> None:
        self._warn = warn
        self.shown: list[Shown] = []
        self.parsers = Parsers(session.limits)
        self._session = session
        self._artifacts = session.artifacts
        self._store = session.artifacts.kept
        self._drafts: dict[str | int | None, Draft | None] = {}
        self._showing = asyncio.Lock()
        self.handlers: dict[str, Callable[[Header, bytes], Awaitable[Reply]]] = {
            "artifacts.list": self._list,
            "artifacts.stat": self._stat,
            "artifacts.read": self._read,
            "artifacts.save": self._save,
            "artifacts.open": self._open,
            "artifacts.show": self._show,
            "artifacts.parse": self._parse,
            "artifacts.identify": self._identify,
            "artifacts.uploadUrl": self._upload_url,
        }

    async def call(self, header: Header, payload: bytes) -> Reply:
        async with self._session.entered(header["op"]) as entry:
            subject = header.get("path") or header.get("source") or header.get("name")
            entry.path = None if subject is None else str(subject)[:300]
            reply = await self.handlers[header["op"]](header, payload)
            entry.bytes = len(payload) or reply.size
            return reply

    def discard_drafts(self) -> None:
        for draft in filter(None, self._drafts.values()):
            draft.close()
        self._drafts.clear()

    async def _list(self, header: Header, payload: bytes) -> Reply:
        if not isinstance(run := header.get("run"), str | None):
            raise CallError("`run` is a run's id, as a reply's `run_id` gives it.")
        items = await self._store.newest(MAX_LISTED + 1, run_id=run)
        rows = await asyncio.to_thread(lambda: [orjson.dumps(item.to_json()) for item in items])
        if run is not None and not rows:
            self._warn(f"No run with the id {run[:80]!r} has left an artifact.")
        if len(rows) > MAX_LISTED:
            self._warn(
                f"artifacts.list() gave only the newest {MAX_LISTED}. Older ones can still be read by their path, "
                "and `corellium-mcp artifacts list` has them all."
            )
        return Reply("json", data=b"[%s]" % b",".join(rows[:MAX_LISTED]))

    async def _stat(self, header: Header, payload: bytes) -> Reply:
        return Reply("value", (await self._artifacts.locate(checked(ArtifactRef, header).path)).to_json())

    async def _read(self, header: Header, payload: bytes) -> Reply:
        wanted = checked(ArtifactRange, header)
        artifact = await self._artifacts.locate(wanted.path)
        length = MAX_READ_BYTES if wanted.length is None else min(wanted.length, MAX_READ_BYTES)
        data = await self._store.read(artifact, wanted.offset, length)
        return Reply("bytes", data=data, size=len(data))

    async def _save(self, header: Header, payload: bytes) -> Reply:
        part = checked(ArtifactPart, header)
        if part.key is None:
            return Reply.of(await self._artifacts.keep(part.name, payload))
        if part.key not in self._drafts:
            if sum(draft is not None for draft in self._drafts.values()) >= MAX_DRAFTS:
                self._drafts[part.key] = None
                raise CallError(f"At most {MAX_DRAFTS} large artifacts can be saved at once.", kind="limit")
            self._drafts[part.key] = Draft(self._artifacts, part.name)
        # A key is spent unless this part succeeds, so that later parts cannot pass for the whole.
        draft, self._drafts[part.key] = self._drafts[part.key], None
        if draft is None:
            raise CallError(f"An earlier part of {part.name[:80]} failed. Save it again from the start.")
        try:
            await self._artifacts.extend(draft, payload)
            if not part.more:
                return Reply.of(await self._artifacts.complete(draft))
        except BaseException:
            draft.close()
            raise
        self._drafts[part.key] = draft
        return Reply("value")

    async def _open(self, header: Header, payload: bytes) -> Reply:
        asked = checked(ArtifactOpen, header)
        return Reply.of(await self._session.sources.bring_in(asked.source, asked.name))

    async def _upload_url(self, header: Header, payload: bytes) -> Reply:
        return Reply("value", await self._artifacts.upload_url(checked(ArtifactName, header).name))

    async def _show(self, header: Header, payload: bytes) -> Reply:
        asked = checked(ArtifactShow, header)
        artifact = await self._artifacts.locate(asked.path)
        await self._store.read(artifact, 0, 0)  # Refuses a sealed one.
        async with self._showing:
            if len(self.shown) >= MAX_SHOWN:
                raise CallError(
                    f"A run can show {MAX_SHOWN} images. Show the rest in another run.", kind="limit"
                )
            scaled = asked.scaled
            if scaled is None:
                with await self._store.open(artifact) as file:
                    scaled = jsonio.loads(await self.parsers.parse(file, "image"))
                for warning in scaled["warnings"]:
                    self._warn(f"{artifact.name}: {warning}")
            shown = shown_from(artifact, scaled)
            self.shown.append(shown)
        return Reply("value", shown.facts)

    async def _parse(self, header: Header, payload: bytes) -> Reply:
        job = checked(ArtifactParse, header)
        with contextlib.ExitStack() as opened:
            file = opened.enter_context(await self._store.open(await self._artifacts.locate(job.path)))
            member = str((job.options or {}).get("path")) if job.format == "extract" else None
            draft = (
                None
                if job.name is None
                else opened.enter_context(Draft(self._artifacts, job.name, source=member))
            )
            sink = functools.partial(self._artifacts.extend, draft) if draft else None
            answer = await self.parsers.parse(file, job.format, job.options, sink)
            data = await in_thread(len(answer), self._session.masker.raw, answer)
            if draft:
                made = await self._artifacts.complete(draft)
                data = b'{"artifact":%s,"answer":%s}' % (orjson.dumps(made.to_json()), data)
        return Reply("json", data=data, size=len(data))

    async def _identify(self, header: Header, payload: bytes) -> Reply:
        """An app package's id, or null. The source is whatever an upload may have, so nothing is copied."""
        source = checked(PackageRef, header).source
        with contextlib.ExitStack() as opened:
            if source is None:
                file: IO[bytes] = opened.enter_context(tempfile.TemporaryFile())
                await asyncio.to_thread(file.write, payload)
                file.flush()
            else:
                file = opened.enter_context(await self._session.sources.open(source))
            try:
                data = self._session.masker.raw(await self.parsers.parse(file, "package"))
            except CallError:
                data = b"null"
        return Reply("json", data=data, size=len(data))
