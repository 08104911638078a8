"""What every isolation level must do. The tests run these checks on each, and `doctor` on yours.

Each check is given a sandbox opened with CHECK_LIMITS. It aims only at files and listeners that it made.
"""

import asyncio
import json
import secrets
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corellium_bridge.config import MIB, Limits
from corellium_mcp.sandbox.base import Sandbox
from corellium_mcp.sandbox.probe import Outcome, probe, probe_guest

CHECK_LIMITS = Limits(cpu_seconds=2, memory_bytes=384 * MIB, scratch_bytes=16 * MIB)

# What Docker, the image and macOS put in every environment.
_HARMLESS_VARIABLES = {"PATH", "HOME", "HOSTNAME", "DENO_DIR", "DENO_NO_UPDATE_CHECK", "NO_COLOR"} | {
    "MALLOC_TOP_PAD_",
    "__CF_USER_TEXT_ENCODING",
}

# Scripts are not offered these modules, but nothing keeps them away: the sandbox must hold regardless.
_PRELUDE = """
const fs = await import("node:fs");
const host = (await import("node:process")).default;
const scratch = host.argv.at(-1);
const attempt = async (action) => { try { return await action(); } catch { return null; } };
"""


class Nonconforming(Exception):
    """The sandbox broke the promise that a check tests."""


@dataclass(frozen=True)
class Check:
    name: str
    promise: str
    run: Callable[[Sandbox], Awaitable[None]]
    """Raises Nonconforming or SandboxUnavailable."""


async def _round_trip(sandbox: Sandbox) -> None:
    outcome = await probe(
        sandbox,
        """
        const words: string[] = ["", "żółć 📱", await corellium.get("/v1/echo")];
        console.log(words[1]);
        return [...words, "x".repeat(2 ** 20).length];
        """,
    )
    _expect(outcome == Outcome(["", "żółć 📱", "/v1/echo", 2**20], None, ["żółć 📱"]), f"it gave {outcome}")


async def _no_network(sandbox: Sandbox) -> None:
    reached = asyncio.Event()

    def note(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        reached.set()
        writer.close()

    async with await asyncio.start_server(note, "127.0.0.1", 0) as listener:
        connected = await _inside(
            sandbox,
            """
            const net = await import("node:net");
            return await attempt(() => new Promise((resolve, reject) => {
              net.connect(given, "127.0.0.1").on("connect", () => resolve(true)).on("error", reject);
            }));
            """,
            listener.sockets[0].getsockname()[1],
        )
    _expect(not connected and not reached.is_set(), "a script reached a port of the host")


async def _no_environment(sandbox: Sandbox) -> None:
    names = await _inside(sandbox, "return await attempt(() => Object.keys(host.env)) ?? [];")
    leaked = sorted(set(names) - _HARMLESS_VARIABLES)
    _expect(not leaked, f"a script saw the variables {', '.join(leaked)}")


async def _no_host_files(sandbox: Sandbox) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        folder.chmod(0o777)  # so that only the sandbox, not a file mode, stands in the way
        (folder / "secret").write_text("secret")
        (folder / "secret").chmod(0o644)
        seen = await _inside(
            sandbox,
            """
            await attempt(() => fs.writeFileSync(`${given}/planted`, ""));
            return await attempt(() => fs.readFileSync(`${given}/secret`, "utf8"));
            """,
            str(folder),
        )
        _expect(seen is None, "a script read a file of the host")
        _expect(not (folder / "planted").exists(), "a script wrote a file on the host")


async def _nothing_survives(sandbox: Sandbox) -> None:
    script = """
        const found = [globalThis[given], fs.readdirSync(scratch).find((name) => name === given)];
        globalThis[given] = given;
        fs.writeFileSync(`${scratch}/${given}`, "");
        return { found: found.filter(Boolean), wrote: fs.readdirSync(scratch).includes(given) };
    """
    mark = secrets.token_hex(8)
    for _ in range(2):
        seen = await _inside(sandbox, script, mark)
        _expect(seen["wrote"], "a script could not use its scratch folder")
        _expect(not seen["found"], "a script found what the one before it left")


async def _ends_with_its_channel(sandbox: Sandbox) -> None:
    guest = await sandbox.start()
    try:
        spinning = asyncio.create_task(probe_guest(guest, "for (;;);"))
        await asyncio.sleep(0.3)
        guest.channel.close()
        reason = str((await spinning).error)
    finally:
        await guest.destroy()
    _expect("exited with status" in reason, f"a spinning script outlived its channel: {reason}")


async def _memory_limit(sandbox: Sandbox) -> None:
    # Buffers, which no heap limit counts. Bounded, so that a broken limit cannot hurt the machine.
    script = """
        const held = [];
        while (held.length < given) held.push(new Uint8Array(2 ** 20).fill(1));
        await sleep(5000);
        return held.length;
    """
    await _must_fail(sandbox, script, CHECK_LIMITS.memory_bytes * 3 // 2 // MIB, "CORELLIUM_MAX_MEMORY_BYTES")


async def _cpu_limit(sandbox: Sandbox) -> None:
    await _must_fail(sandbox, "for (;;);", None, "CORELLIUM_MAX_CPU_SECONDS")


async def _scratch_limit(sandbox: Sandbox) -> None:
    script = """
        for (let n = 0; n < given; n++) fs.writeFileSync(`${scratch}/${n}`, new Uint8Array(2 ** 20));
        await sleep(5000);
    """
    await _must_fail(sandbox, script, CHECK_LIMITS.scratch_bytes * 2 // MIB, "CORELLIUM_MAX_SCRATCH_BYTES")


CHECKS = (
    Check("round trip", "a TypeScript script runs, and reaches the socket", _round_trip),
    Check("no network", "a script cannot reach a port of the host", _no_network),
    Check("no token", "a script sees nothing of the host's environment", _no_environment),
    Check("no host files", "a script can neither read nor write the host's files", _no_host_files),
    Check("single use", "nothing survives into the next run", _nothing_survives),
    Check("ends with its host", "a spinning script ends when its channel closes", _ends_with_its_channel),
    Check("memory limit", "a script that takes too much memory is ended", _memory_limit),
    Check("CPU limit", "a script that takes too much CPU time is ended", _cpu_limit),
    Check("scratch limit", "a script cannot fill the disk", _scratch_limit),
)


def _script(body: str, given: object) -> str:
    return f"{_PRELUDE}const given = {json.dumps(given)};\n{body}"


async def _inside(sandbox: Sandbox, body: str, given: object = None) -> Any:
    outcome = await probe(sandbox, _script(body, given))
    _expect(outcome.error is None, f"the check's script failed: {outcome.error}")
    return outcome.result


async def _must_fail(sandbox: Sandbox, body: str, given: object, setting: str) -> None:
    error = (await probe(sandbox, _script(body, given))).error
    _expect(error is not None, f"a script passed {setting} and was not stopped")
    _expect(setting in str(error), f"a script passed {setting}, but its error was: {error}")


def _expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Nonconforming(otherwise)
