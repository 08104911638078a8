"""What a script may ask of the bridge, checked for shape. `docs/protocol.md` describes each."""

from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from corellium_bridge.errors import CallError

ResponseType = Literal["json", "text", "binary"]


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True)


class Source(Message):
    artifact: str | None = None
    local: str | None = None
    url: str | None = None


class Multipart(Message):
    fields: dict[str, str | bool | int | float | None] = {}
    filename: str | None = None


class Upload(Message):
    source: Source | None = None
    multipart: Multipart | None = None


class Request(Message):
    method: str = Field(default="GET", max_length=16)
    path: str = Field(max_length=16_384)
    query: dict[str, Any] | None = None
    headers: dict[str, Any] | None = None
    body: Any = None
    response_type: ResponseType | None = None
    upload: Upload | None = None
    download: str | None = Field(default=None, pattern=r"^\w[\w.-]{0,127}$")
    name: str | None = None


class ApiCall(Message):
    member: str = Field(max_length=200)
    params: dict[str, Any] | None = None
    upload: Upload | None = None


class ArtifactRef(Message):
    path: str


class ArtifactRange(ArtifactRef):
    offset: int = Field(default=0, ge=0, lt=2**63)
    length: int | None = Field(default=None, ge=0)


class ArtifactParse(ArtifactRef):
    format: Literal[
        "pcap",
        "http",
        "har",
        "body",
        "plist",
        "xml",
        "entries",
        "extract",
        "kind",
        "image",
        "app",
        "secrets",
        "digests",
    ]
    options: dict[str, Any] | None = None
    name: str | None = None
    """For the artifact, if the format makes one."""


class ArtifactShow(ArtifactRef):
    scaled: dict[str, Any] | None = None
    """The image as it is to be shown. Without it, a parser makes that."""


class ArtifactName(Message):
    name: str


class ArtifactPart(ArtifactName):
    key: str | int | None = None
    more: bool = False


class ArtifactOpen(Message):
    source: Source
    name: str | None = None
    """For a local file's copy, instead of its own."""


class PackageRef(Message):
    source: Source | None = None
    """Without one, the package is the payload."""


M = TypeVar("M", bound=BaseModel)


def checked(model: type[M], fields: dict[str, Any]) -> M:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise CallError(f"Bad argument. {describe(error)}.") from None


def describe(error: ValidationError) -> str:
    problems = error.errors(include_url=False, include_input=False)[:3]
    return "; ".join(f"{'.'.join(map(str, problem['loc']))[:80]}: {problem['msg']}" for problem in problems)
