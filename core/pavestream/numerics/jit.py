"""Compilation of kernels, with a disk cache that cannot go stale.

Numba keys a cached kernel on its own file alone, so a change to a callee in another file would go unnoticed.
The cache folder is therefore named after a digest of every file that holds a kernel.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _cache_folder() -> str | None:
    """Where compiled kernels are kept, or None if that place cannot be written."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"numerics.jit" in source or b"numba" in source:
            digest.update(source)
    base = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("pavestream")
    folder = Path(base, digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return str(folder) if os.access(folder, os.W_OK) else None


_CACHE_FOLDER = _cache_folder()


def _compiler(*, fastmath: set[str], _nrt: bool = False, **options: Any) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        # Numba reads the folder from its global settings while decorating; other users of Numba keep theirs.
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
        try:
            compile_lazily = numba.njit(
                cache=_CACHE_FOLDER is not None,
                nogil=True,
                error_model="numpy",
                no_cfunc_wrapper=True,
                fastmath=fastmath,
                _nrt=_nrt,
                **options,
            )
            return cast(_Function, compile_lazily(function))
        finally:
            numba.config.CACHE_DIR = theirs

    return decorate


# A kernel releases the GIL and follows IEEE rules, but for fused multiply-adds. It cannot allocate, and in return
# counts no references, which would otherwise take most of the time of a loop that slices rows.
kernel = _compiler(fastmath={"contract"})

# A kernel whose sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
# Unless it is inlined, a fresh and a cached build order the sums differently, and answers change in the last digits.
vector_kernel = _compiler(fastmath={"contract", "reassoc", "nsz"}, forceinline=True)

# Kernels that may allocate. They must take no array as the result of any other kind, as it is not counted.
allocating_kernel = _compiler(fastmath={"contract"}, _nrt=True)
allocating_vector_kernel = _compiler(fastmath={"contract", "reassoc", "nsz"}, _nrt=True, forceinline=True)

# A small helper that is pasted into the kernels that call it.
inline = _compiler(fastmath={"contract"}, forceinline=True)
