"""Pins a tenant's OpenAPI document, so that its facts replace the built-in ones."""

import json
import os
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from corellium_spec import facts, templates
from corellium_spec.catalog import build_catalog, catalog_from_openapi, load_catalog
from corellium_spec.facts import Facts
from corellium_spec.model import Catalog, SpecError
from corellium_spec.openapi import read_openapi

# A long summary is cut short, so the start of a secret counts as the secret.
_SECRET_PREFIX = 24


@dataclass(frozen=True)
class Drift:
    """Operations, as `METHOD /path`, that a document has and a catalog lacks, and the reverse."""

    added: tuple[str, ...]
    removed: tuple[str, ...]


def drift(document: object, catalog: Catalog) -> Drift:
    """What pinning `document` would change in `catalog`. Raises `SpecError`."""
    return _compare(catalog, catalog_from_openapi(document))


def pin(document: object, path: Path, *, secrets: Iterable[str] = ()) -> Drift:
    """Store the facts of `document` at `path`, and say how they differ from those that were in force.

    Raises `SpecError` and leaves an older pin as it was if the document cannot be used, if its facts hold
    one of `secrets`, or if the file cannot be written.
    """
    pulled = _read_without(secrets, document)
    change = _compare(_in_force(path), build_catalog(pulled))
    try:
        _replace(path, facts.dumps(pulled))
    except OSError as error:
        raise SpecError(f"The spec cannot be pinned at {path}: {error.strerror}.") from error
    return change


def _read_without(secrets: Iterable[str], document: object) -> Facts:
    starts = [secret[:_SECRET_PREFIX] for secret in secrets if secret]
    try:
        pulled = read_openapi(document)
    except SpecError as error:
        message = str(error)
        for start in starts:
            message = re.sub(re.escape(start) + r"[^\s']*", "[masked]", message)
        raise SpecError(message) from None
    text = facts.dumps(pulled)
    if any(json.dumps(start)[1:-1] in text for start in starts):
        raise SpecError("The OpenAPI document holds the API token, so it was not pinned. Replace the token.")
    return pulled


def _in_force(path: Path) -> Catalog:
    try:
        return load_catalog(path)
    except SpecError:
        return load_catalog()  # Pulling again is how a damaged pin is mended.


def _compare(old: Catalog, new: Catalog) -> Drift:
    before, after = _keys_by_shape(old), _keys_by_shape(new)
    return Drift(
        added=tuple(sorted(key for shape, key in after.items() if shape not in before)),
        removed=tuple(sorted(key for shape, key in before.items() if shape not in after)),
    )


def _keys_by_shape(catalog: Catalog) -> dict[str, str]:
    return {templates.shape(each.method, each.path): each.key for each in catalog.operations}


def _replace(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, even after a crash."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
