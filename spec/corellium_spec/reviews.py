"""The overlay: our name, effect, summary and traits for each operation, read from overlay/*.toml."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from corellium_spec import templates
from corellium_spec._traits import KEYS, Traits, read_traits
from corellium_spec.facts import Route
from corellium_spec.model import Body, Effect, Operation, Parameter, Schema, SpecError, resolve

OVERLAY_FOLDER = Path(__file__).with_name("overlay")
_MEMBER = re.compile(r"[a-z][A-Za-z0-9]*\.[a-z][A-Za-z0-9]*")
_JSON = ("application/json",)


@dataclass(frozen=True)
class Review:
    """One table of the overlay. The fields after `summary` are its optional keys."""

    method: str
    path: str
    member: str
    effect: Effect
    summary: str
    declared: bool = False
    """The route exists though no spec may list it."""
    parameters: Mapping[str, Schema] = field(default_factory=dict)
    """Parameters to retype. A name that the template lacks is an optional query parameter."""
    body: Schema | None = None
    """Replaces the body's schema."""
    body_fields: Mapping[str, Schema] = field(default_factory=dict)
    """Fields to add to the body, or to retype."""
    body_required: Sequence[str] | None = None
    """Replaces the list of the body's required fields."""
    body_media_types: Sequence[str] = ()
    response: Schema | None = None
    response_media_types: Sequence[str] = ()
    traits: Traits | None = None
    like: str | None = None
    """The key of the review that this one inherits its effect and traits from."""

    def apply(self, route: Route, schemas: Mapping[str, Schema]) -> Operation:
        """The operation that a route of the same shape becomes."""
        tag, name = self.member.split(".")
        corrected = self.response is not None
        media_types = tuple(self.response_media_types) or route.response_media_types
        return Operation(
            method=self.method,
            path=self.path,
            tag=tag,
            name=name,
            effect=self.effect,
            summary=self.summary,
            operation_id=route.operation_id,
            parameters=self._parameters(route),
            body=self._body(route.body, schemas),
            response=self.response if corrected else route.response,
            response_media_types=media_types or (_JSON if corrected else ()),
            traits=self.traits,
            twin=self.like,
        )

    def _parameters(self, route: Route) -> tuple[Parameter, ...]:
        types = {each.name: each.schema for each in route.parameters if each.location == "path"}
        in_path: dict[str, Parameter] = {}
        names = zip(templates.parameter_names(self.path), templates.parameter_names(route.path), strict=True)
        for ours, theirs in names:
            schema = self.parameters.get(ours) or types.get(theirs, {"type": "string"})
            in_path.setdefault(ours, Parameter(ours, "path", True, schema))
        others = {each.name: each for each in route.parameters if each.location != "path"}
        others |= {name: Parameter(name, "query", False, schema) for name, schema in self.parameters.items()}
        return (*in_path.values(), *(each for name, each in others.items() if name not in in_path))

    def _body(self, body: Body | None, schemas: Mapping[str, Schema]) -> Body | None:
        if self.body is not None:
            required = bool(self.body.get("required")) or self.body.get("type") != "object"
            body = Body(body.media_types if body else _JSON, required, self.body)
        if self.body_fields or self.body_required is not None:
            body = body or Body(_JSON, False, {})
            known = resolve(body.schema, schemas)
            fields = {**known.get("properties", {}), **self.body_fields}
            needed = known.get("required", ()) if self.body_required is None else self.body_required
            schema = {**known, "type": "object", "properties": fields, "required": list(needed)}
            body = replace(body, schema=schema)
        if body and self.body_media_types:
            body = replace(body, media_types=tuple(self.body_media_types))
        return body


def load_reviews(folder: Path = OVERLAY_FOLDER) -> dict[str, Review]:
    """Reviews by the shape of their route. Twins come last."""
    tables = [(file, *pair) for file in sorted(folder.glob("*.toml")) for pair in _tables(file).items()]
    reviews: dict[str, Review] = {}
    members = set()
    for file, key, table in sorted(tables, key=lambda each: "like" in each[2]):
        try:
            review = _twin(key, table, reviews) if "like" in table else _review(key, table)
            _check(review)
            shape = templates.shape(review.method, review.path)
            if shape in reviews or review.member in members:
                raise ValueError(f"it repeats a route or the member {review.member}")
        except (TypeError, ValueError) as error:
            raise SpecError(f"The overlay file {file.name} is wrong: {key}: {error}") from error
        reviews[shape] = review
        members.add(review.member)
    return reviews


def _tables(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8"))
    except ValueError as error:
        raise SpecError(f"The overlay file {file.name} is wrong: {error}") from error


def _review(key: str, table: dict[str, Any]) -> Review:
    method, path = key.split(" ")
    own = {name: value for name, value in table.items() if name not in KEYS}
    review = Review(method, path, **own, traits=None)
    return replace(review, effect=Effect(review.effect), traits=read_traits(table, path))


def _twin(key: str, table: dict[str, Any], reviews: Mapping[str, Review]) -> Review:
    """It may name more arguments, and correct its own types. It can change no rule."""
    (method, path), own = key.split(" "), dict(table)
    older = reviews.get(templates.shape(*own["like"].split(" ")))
    if older is None or older.traits is None or older.like:
        raise ValueError(f"there is no review of {own['like']} to be like")
    traits = older.traits.renamed(own.pop("renames", {}), own.pop("names", {}))
    own = {"member": f"{older.member}V3", "summary": older.summary} | own
    return Review(method, path, effect=older.effect, traits=traits, **own)


def _check(review: Review) -> None:
    assert review.traits
    names = review.traits.names
    if not _MEMBER.fullmatch(review.member):
        raise ValueError("its member must look like instances.list")
    acts = " ".join([review.traits.act, *(rule.act for rule in review.traits.raises)]).replace(
        "{displaced}", ""
    )
    used = [*templates.parameter_names(f"{review.path} {acts}"), *review.traits.placed_by]
    if unnamed := [name for name in used if name.lower() not in names]:
        raise ValueError(f"`names` must say what {unnamed[0]} refers to")
