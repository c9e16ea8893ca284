"""Who may read a published program, and what the daemon says of its versions."""

from __future__ import annotations

import grp
from dataclasses import dataclass
from typing import Any, Literal

from ._error import Error

Readers = Literal["owner", "group", "all"]
_READERS: tuple[Readers, ...] = ("owner", "group", "all")  # ck_readers
_NO_GROUP = 2**32 - 1


def access_fields(readers: Readers | None, group: int | str | None) -> tuple[int, int]:
    if readers is None:
        readers = "owner" if group is None else "group"
    if readers not in _READERS:
        raise Error(f"readers is {readers!r}; it must be one of {', '.join(_READERS)}")
    if (readers == "group") != (group is not None):
        raise Error(f"readers is {readers!r}, but group is {group!r}")
    if isinstance(group, str):
        try:
            group = grp.getgrnam(group).gr_gid
        except KeyError:
            raise Error(f"there is no group named {group!r}") from None
    if group is not None and not 0 <= group < _NO_GROUP:
        raise Error(f"group is {group}, which is no group's number")
    return _READERS.index(readers), _NO_GROUP if group is None else group


@dataclass(frozen=True)
class Version:
    """One version of a published program, from Client.published()."""

    __module__ = "ckclient"

    name: str
    hash: str
    damage: str  # why it cannot be opened; usually empty
    is_current: bool
    is_loaded: bool
    owner: int
    readers: Readers
    group: int | None
    published_at: int  # in seconds since 1970
    bytes: int  # on disk
    handles: int  # that are open

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.hash}"


def version_of(fields: tuple[Any, ...]) -> Version:
    readers = _READERS[fields[6]]
    described: tuple[Any, ...] = (readers, fields[7] if readers == "group" else None)
    return Version(*fields[:6], *described, *fields[8:])
