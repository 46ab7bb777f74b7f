"""Users' code: the one loader of `FILE.py:NAME`, and the digests by which a run knows that code."""

from coop_envs.user_code.loader import digest_of
from coop_envs.user_code.references import (
    UNSTORED,
    NotNamed,
    Reference,
    as_named,
    can_load,
    check_unchanged,
    disarm,
    load,
    name_again,
    parse,
    pin,
    pinned_files,
    read_pinned,
    same_content,
    without_running,
)

__all__ = [
    "UNSTORED",
    "NotNamed",
    "Reference",
    "as_named",
    "can_load",
    "check_unchanged",
    "digest_of",
    "disarm",
    "load",
    "name_again",
    "parse",
    "pin",
    "pinned_files",
    "read_pinned",
    "same_content",
    "without_running",
]
