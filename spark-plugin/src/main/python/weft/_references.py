"""What a function's code does with its variables."""

from __future__ import annotations

import dis
import functools
import types
from collections.abc import Iterator
from dataclasses import dataclass, field

_ATTRIBUTE_READS = ("LOAD_ATTR", "LOAD_METHOD")
_GLOBAL_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_VARIABLE_READS = ("LOAD_FAST", "LOAD_DEREF", "LOAD_CLASSDEREF", "DICT_OR_DEREF")


@dataclass
class References:
    """Of some code, and of the functions and classes within it."""

    global_names: set[str] = field(default_factory=set)
    _attributes: dict[str, set[str]] = field(default_factory=dict)
    _wholes: set[str] = field(default_factory=set)

    def attributes_of(self, variable: str) -> list[str] | None:
        """Those that it reads, or None if it uses the value in any other way."""
        # These two reach variables without naming them.
        if variable in self._wholes or self.global_names & {"super", "locals"}:
            return None
        return sorted(self._attributes.get(variable, ()))


@functools.lru_cache(1024)
def of(code: types.CodeType) -> References:
    found = References()
    steps = [each for each in _instructions(code) if each.opname != "EXTENDED_ARG"]
    for step, following in zip(steps, steps[1:], strict=False):  # noqa: RUF007
        if step.opname in _GLOBAL_READS:
            found.global_names.add(step.argval)
        elif not any(kind in step.opname for kind in _VARIABLE_READS):
            continue
        # Python 3.13 loads two variables in one step.
        *others, last = step.argval if type(step.argval) is tuple else [step.argval]
        found._wholes.update(others)
        if following.opname in _ATTRIBUTE_READS:
            found._attributes.setdefault(last, set()).add(following.argval)
        elif following.opname != "STORE_ATTR":
            found._wholes.add(last)
    return found


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _instructions(each)
