"""What an operator may ask of kube_apply."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..addons.order import OPERATORS
from ..errors import Failure
from .objects import Object

LABEL = r"[a-z0-9]([a-z0-9-]*[a-z0-9])?"


@dataclass(frozen=True)
class Request:
    definitions: Sequence[Object | str] = field(default=(), repr=False)
    files: Sequence[str] = ()
    urls: Sequence[str | Mapping[str, str]] = ()
    kustomize: Sequence[str] = ()
    texts: Sequence[Mapping[str, str]] = field(default=(), repr=False)
    patches: Sequence[Object | str] = field(default=(), repr=False)
    images: Mapping[str, str] = field(default_factory=dict)
    namespace: str | None = None
    set_name: str | None = None
    prune: bool = False
    state: str = "present"
    wait: bool = True
    timeout: float = 300
    # Whether the set takes over objects that exist, and the prefix of the sets whose objects it never takes.
    adopt: bool = True
    spared_sets: str = ""
    field_manager: str | None = None
    # Whether the operator has written this `state` out, as opposed to switching something off.
    explicit: bool = False

    def __post_init__(self) -> None:
        if problems := list(self._problems()):
            raise Failure(" ".join(problems))

    @property
    def deletes_claims(self) -> bool:
        # An entry of kube_extra_manifests is absent only if it says so.
        return self.state == "absent" and (self.explicit or (self.set_name or "").startswith(OPERATORS))

    def _problems(self) -> Iterator[str]:
        if self.state not in ("present", "patched", "absent"):
            yield f"state is {self.state!r}, not present, patched or absent."
        if self.state == "patched" and self.set_name:
            yield "state=patched changes objects without owning them, so it takes no set_name."
        if self.field_manager is not None and not re.fullmatch(r"[!-~][ -~]{0,127}", self.field_manager):
            yield f"field_manager is {self.field_manager!r}. Use 1 to 128 printable ASCII characters."
        if self.prune and not self.set_name:
            yield "prune needs set_name, to know which objects are yours."
        if self.set_name and not (len(self.set_name) <= 63 and re.fullmatch(rf"{LABEL}(\.{LABEL})*", self.set_name)):
            yield f"set_name is {self.set_name!r}. Use up to 63 lower-case letters, digits, and inner dashes or dots."
        if self.timeout <= 0:
            yield f"timeout is {self.timeout}, not a positive number of seconds."
        for number, url in enumerate(self.urls, 1):
            if not isinstance(url, str) and not _has_strings(url, {"url"}, {"sha256"}):
                yield f"Entry {number} of urls is neither a URL nor a mapping with url and sha256."
        for number, text in enumerate(self.texts, 1):
            if not _has_strings(text, {"name", "text"}, set()):
                yield f"Entry {number} of texts is not a mapping with the strings name and text."
        for name, image in self.images.items():
            if not isinstance(image, str) or not image:
                yield f"The replacement for the image {name} is {image!r}, not an image's name."


def _has_strings(entry: Any, required: set[str], optional: set[str]) -> bool:
    given = {name: value for name, value in entry.items() if value is not None} if isinstance(entry, Mapping) else {}
    return required <= set(given) <= required | optional and all(isinstance(value, str) for value in given.values())
