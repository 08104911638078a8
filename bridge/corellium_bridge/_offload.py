"""Keeps work that grows with its input off the event loop, which every run and every search shares."""

import asyncio
import logging
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from corellium_bridge.config import KIB, MIB

P = ParamSpec("P")
T = TypeVar("T")

logger = logging.getLogger(__name__)

INLINE_BYTES = 32 * KIB
THREAD_BYTES = 2 * MIB

# Not multiprocessing, which would run the main module of a user's program a second time.
_CHILD = (
    "import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:];"
    "from corellium_bridge._offload import serve_one; serve_one()"
)
# Apart from the loop's own threads, so that large work never stands before a look-up or a file's sync.
_threads = ThreadPoolExecutor(4, thread_name_prefix="offload")


async def in_thread(size: int, work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """For work on about `size` bytes that lets other threads run meanwhile. Small work is done at once."""
    if size <= INLINE_BYTES:
        return work(*arguments, **keywords)
    return await asyncio.get_running_loop().run_in_executor(_threads, lambda: work(*arguments, **keywords))


async def apart(size: int, work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """For parsing and writing JSON, which holds Python's lock even in a thread: the largest goes to a process.

    `work` may thus get copies of its arguments, and should return bytes, which cost nothing to take back.
    """
    if size <= THREAD_BYTES:
        return await in_thread(size, work, *arguments, **keywords)
    result: T = await in_thread(size, _in_process, work, arguments, keywords)
    return result


def _in_process(work: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        child = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _CHILD, *filter(None, sys.path)],
            input=pickle.dumps((work, arguments, keywords)),
            capture_output=True,
            check=True,
            env={},
            start_new_session=True,
        )
    except (OSError, subprocess.CalledProcessError) as error:
        logger.warning(
            "No process could take large work (%s), so other calls may wait.", type(error).__name__
        )
        return work(*arguments, **keywords)
    result, raised = pickle.loads(child.stdout)
    if raised is not None:
        raise raised
    return result


def serve_one() -> None:
    work, arguments, keywords = pickle.load(sys.stdin.buffer)
    try:
        answer: tuple[Any, Exception | None] = work(*arguments, **keywords), None
    except Exception as error:
        answer = None, error
    pickle.dump(answer, sys.stdout.buffer)
