"""Users' code: the one loader of `FILE.py:NAME`, and the digests by which a run knows that code."""

from .loader import digest_of as digest_of
from .references import UNSTORED as UNSTORED
from .references import NotNamed as NotNamed
from .references import Reference as Reference
from .references import as_named as as_named
from .references import can_load as can_load
from .references import check_unchanged as check_unchanged
from .references import disarm as disarm
from .references import load as load
from .references import may_run as may_run
from .references import name_again as name_again
from .references import parse as parse
from .references import pin as pin
from .references import pinned_files as pinned_files
from .references import read_pinned as read_pinned
from .references import same_content as same_content
from .references import without_running as without_running
