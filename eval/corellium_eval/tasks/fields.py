"""The kinds of value in a task, each checked when the file is read."""

import re
from typing import Annotated

import jmespath
from pydantic import AfterValidator, BeforeValidator, Field

from corellium_spec.catalog import load_catalog


def _compiles(expression: str) -> str:
    jmespath.compile(expression)
    return expression


def _is_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from error
    return pattern


def _operation_key(name: str) -> str:
    if operation := load_catalog().by_member.get(name):
        return operation.key
    if not re.fullmatch(r"[A-Z]+ /\S+", name):
        raise ValueError(f"{name} is neither `tag.name` of a built-in operation nor `METHOD /path`")
    return name


def _alternatives(step: object) -> object:
    return [part.strip() for part in step.split("|")] if isinstance(step, str) else step


Query = Annotated[str, AfterValidator(_compiles)]
"""A JMESPath expression."""
Pattern = Annotated[str, AfterValidator(_is_pattern)]
Values = list[str] | Query
"""Literal values, or a query over the tenant's state, `{before, after}`, that gives them."""
OperationKey = Annotated[str, AfterValidator(_operation_key)]
"""Written as `instances.stop` or as `METHOD /path`, and kept as the latter."""
OracleStep = Annotated[list[OperationKey], BeforeValidator(_alternatives), Field(min_length=1)]
"""Operations of which any one does the step, written `A | B`."""
