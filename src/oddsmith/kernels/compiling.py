"""How kernels are compiled and cached."""

import hashlib
import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, cast

from numba import njit, types
from numba.extending import intrinsic, overload_method, register_jitable

_exposed: set[str] = set()

# Sums may be reordered, which lets them vectorise. NaN and infinity keep their meaning.
# Counting references to each slice would cost more than a small batch's arithmetic, so Numba's
# runtime is off: kernels allocate nothing, and callers pass in the working space.
_OPTIONS = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "_nrt": False}

# Numba's cache notices a change only in the kernel's own file, not in those of its callees.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:10]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point on first use, and cache it on disk where that is possible."""
    function.__qualname__ += f"_{_VERSION}"
    compiled = njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled.enable_caching()
        with suppress(AttributeError):  # these are Numba's internals, and only improvements
            _adjust(compiled._cache)
    return cast(Function, compiled)


def _adjust(cache: Any) -> None:
    # Two processes that compile at once could otherwise give two signatures the same file.
    cache._cache_file._data_name_pattern += f".{os.getpid()}.nbc"
    # Loading would first import the whole compiler, which takes longer than a small fit.
    cache.load_overload = cache._guard_against_spurious_io_errors()(cache._load_overload)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function callable from kernels."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def generated(declaration: Callable[..., Any]) -> Callable[..., Any]:
    """A function for kernels whose code is emitted through LLVM. See Numba's `intrinsic`."""
    return cast(Callable[..., Any], intrinsic(declaration))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a scalar function part of its caller's loop, with its arithmetic in the order given."""
    options = {**_OPTIONS, "fastmath": {"contract"}, "forceinline": True}
    return cast(Function, register_jitable(**options)(function))


def compiled_methods[Class: type](cls: Class) -> Class:
    """Let kernels call a named tuple's methods. Unlike a jitclass, this can be cached."""
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            _expose(name, method)
    return cls


def _expose(name: str, method: Callable[..., Any]) -> None:
    @wraps(method)
    def choose(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, name, None)

    if name not in _exposed:
        _exposed.add(name)
        overload_method(types.BaseNamedTuple, name, jit_options=_OPTIONS, strict=False)(choose)
