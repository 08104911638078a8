"""A device's file system."""

import posixpath
import stat
from collections.abc import Callable
from dataclasses import dataclass, replace

from corellium_sim.content import Content, as_content
from corellium_sim.errors import GuestError

DIRECTORY_BYTES = 4096


@dataclass(frozen=True)
class Node:
    mode: int
    mtime: float
    content: Content | None = None
    uid: int = 0
    gid: int = 0

    @property
    def is_directory(self) -> bool:
        return self.content is None

    @property
    def size(self) -> int:
        return DIRECTORY_BYTES if self.content is None else self.content.size


def absolute(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))


class FileSystem:
    """Nodes by absolute path. Nodes never change, so a snapshot is a copy of the table."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._nodes = {"/": Node(stat.S_IFDIR | 0o755, now())}

    def copy(self) -> "FileSystem":
        twin = FileSystem(self._now)
        twin._nodes = dict(self._nodes)
        return twin

    def exists(self, path: str) -> bool:
        return absolute(path) in self._nodes

    def stat(self, path: str) -> Node:
        if not self.exists(path):
            raise GuestError(f"{absolute(path)}: No such file or directory")
        return self._nodes[absolute(path)]

    def read(self, path: str) -> Content:
        content = self.stat(path).content
        if content is None:
            raise GuestError(f"{absolute(path)}: Is a directory")
        return content

    def write(self, path: str, data: bytes | str | Content) -> None:
        """Writes a file, making the directories above it."""
        path = absolute(path)
        before = self._nodes.get(path, Node(stat.S_IFREG | 0o644, 0, as_content(b"")))
        if before.is_directory:
            raise GuestError(f"{path}: Is a directory")
        self.mkdir(posixpath.dirname(path))
        self._nodes[path] = replace(before, mtime=self._now(), content=as_content(data))

    def mkdir(self, path: str) -> None:
        missing = []
        path = absolute(path)
        while path not in self._nodes:
            missing.append(path)
            path = posixpath.dirname(path)
        if not self._nodes[path].is_directory:
            raise GuestError(f"{path}: Not a directory")
        self._nodes.update(dict.fromkeys(missing, Node(stat.S_IFDIR | 0o755, self._now())))

    def listdir(self, path: str) -> list[str]:
        path = absolute(path)
        if not self.stat(path).is_directory:
            raise GuestError(f"{path}: Not a directory")
        return [posixpath.basename(entry) for entry in self._below(path) if posixpath.dirname(entry) == path]

    def walk(self, path: str = "/") -> list[str]:
        """The paths of all files below a directory."""
        return [entry for entry in self._below(absolute(path)) if not self._nodes[entry].is_directory]

    def delete(self, path: str) -> None:
        """Removes a file, or a directory with all that is in it."""
        for entry in self._tree(path):
            del self._nodes[entry]

    def move(self, path: str, target: str) -> None:
        path, target = absolute(path), absolute(target)
        tree = self._tree(path)
        if target != path and target.startswith(path + "/"):
            raise GuestError(f"{path}: Cannot move a directory into itself")
        if target != path and self.exists(target) and self.stat(target).is_directory:
            raise GuestError(f"{target}: Is a directory")
        self.mkdir(posixpath.dirname(target))
        self._nodes.update({target + entry[len(path) :]: self._nodes.pop(entry) for entry in tree})

    def modify(
        self, path: str, mode: int | None = None, uid: int | None = None, gid: int | None = None
    ) -> None:
        node = self.stat(path)
        self._nodes[absolute(path)] = replace(
            node,
            mode=node.mode if mode is None else stat.S_IFMT(node.mode) | mode & 0o7777,
            uid=node.uid if uid is None else uid,
            gid=node.gid if gid is None else gid,
        )

    def _below(self, path: str) -> list[str]:
        prefix = path.rstrip("/") + "/"
        return sorted(entry for entry in list(self._nodes) if entry.startswith(prefix) and entry != "/")

    def _tree(self, path: str) -> list[str]:
        path = absolute(path)
        self.stat(path)
        if path == "/":
            raise GuestError("/: Operation not permitted", "PermissionDenied")
        return [path, *self._below(path)]
