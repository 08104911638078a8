"""All that the bridge knows about one operation beyond its effect. docs/catalog.md explains each key."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, get_args

from corellium_spec._kinds import KINDS, NOT_IDS

Raised = Literal["exec", "destructive", "admin"]
Circumstance = Literal["displaces an image", "fills another's image"]
Gift = Literal["temp file", "image", "download"]


@dataclass(frozen=True)
class Raise:
    to: Raised
    argument: str = ""
    unless: tuple[str, ...] = ()
    """Values that raise nothing. The empty text stands for null too."""
    when: Circumstance | None = None
    act: str = ""


@dataclass(frozen=True)
class Leaves:
    what: str
    stop: str
    """JavaScript that ends it, with `{device}` for the device's id."""


@dataclass(frozen=True)
class Traits:
    names: Mapping[str, str] = field(default_factory=dict)
    """What each argument refers to, by its name in lower case."""
    secrets: frozenset[str] = frozenset()
    sealed: bool = False
    """From `secrets = "whole"`."""
    verbatim: frozenset[str] = frozenset()
    raises: tuple[Raise, ...] = ()
    leaves: Leaves | None = None
    ends: tuple[str, ...] = ()
    placed_by: tuple[str, ...] = ()
    listed_by: str = ""
    projectless: bool = False
    gives: Gift | None = None
    spares: Literal["temp file"] | None = None
    form: bool = False
    act: str = ""
    never: str = ""

    def renamed(self, renames: Mapping[str, str], more_names: Mapping[str, str]) -> "Traits":
        """For a twin. An old name keeps its rules, since the tenant may still read it, but places nothing."""
        new = {old.lower(): name.lower() for old, name in renames.items()}
        if unknown := new.keys() - self.names.keys() - {rule.argument for rule in self.raises}:
            raise ValueError(f"it renames {', '.join(sorted(unknown))}, which its twin does not name")
        return replace(
            self,
            names={**_names(more_names), **self.names}
            | {new[old]: kind for old, kind in self.names.items() if old in new},
            raises=self.raises
            + tuple(
                replace(rule, argument=new[rule.argument]) for rule in self.raises if rule.argument in new
            ),
            placed_by=tuple(renames.get(name, name) for name in self.placed_by),
        )


KEYS = frozenset(each.name for each in fields(Traits)) - {"sealed"}


def read_traits(table: Mapping[str, Any], path: str) -> Traits:
    """Raises ValueError or TypeError. What a reviewer must have thought about has no default."""
    needed = ["names", "secrets"]
    if table.get("effect") in ("write", "exec"):
        needed += ["raises", "leaves"] if path.endswith(("/enable", "/start")) else ["raises"]
    if missing := [key for key in needed if key not in table]:
        raise ValueError(f"it must state {' and '.join(missing)}, even if there are none")
    given = {key: table[key] for key in KEYS & table.keys()}
    sealed = given["secrets"] == "whole"
    given |= {
        "names": _names(given["names"]),
        "secrets": frozenset(() if sealed else map(str.lower, _texts(given, "secrets"))),
        "verbatim": frozenset(_texts(given, "verbatim")),
        "raises": tuple(map(_raise, given.get("raises", ()))),
        "leaves": Leaves(**given["leaves"]) if given.get("leaves") else None,
        "ends": _texts(given, "ends"),
        "placed_by": _texts(given, "placed_by"),
    }
    _check("gives", given.get("gives"), (None, *get_args(Gift)))
    _check("spares", given.get("spares"), (None, "temp file"))
    return Traits(**given, sealed=sealed)


def _names(names: Mapping[str, str]) -> dict[str, str]:
    for kind in dict(names).values():
        _check("a name's kind", kind, (*KINDS, *NOT_IDS))
    return {name.lower(): kind for name, kind in dict(names).items()}


def _raise(table: Mapping[str, Any]) -> Raise:
    rule = Raise(**table)
    _check("`to`", rule.to, get_args(Raised))
    _check("`when`", rule.when, (None,) if rule.argument else get_args(Circumstance))
    return replace(rule, argument=rule.argument.lower(), unless=_texts(table, "unless"))


def _texts(table: Mapping[str, Any], key: str) -> tuple[str, ...]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError(f"{key} must be a list of texts")
    return tuple(value)


def _check(what: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{what} cannot be {value!r}: it is one of {', '.join(map(str, choices))}")
