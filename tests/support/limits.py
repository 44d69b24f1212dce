"""Limits for a command, to give as its `preexec_fn`. Each is a `partial`, which `Cli` can pass to a fork."""

import ctypes
import resource
from functools import partial

_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1
_PR_CAPBSET_DROP = 24


def with_room_for(size):
    return partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))


def _drop_capability(number):
    """Takes it from this process, and from the programs that it runs."""
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_CAPBSET_DROP, number, 0, 0, 0)
    header, sets = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION), (ctypes.c_uint32 * 6)()
    assert libc.capget(header, sets) == 0
    sets[:3] = [each & ~(1 << number) for each in sets[:3]]
    assert libc.capset(header, sets) == 0


obey_file_modes = partial(_drop_capability, _CAP_DAC_OVERRIDE)
"""Root ignores them otherwise."""
