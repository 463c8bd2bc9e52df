"""The model file: versioned JSON, checked in full when it is read. See docs/model-file.md."""

import math
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oddsmith.errors import OddsmithError
from oddsmith.model.faults import faults
from oddsmith.model.state import ModelState
from oddsmith.tables.files import atomic_write

FORMAT = "oddsmith-model"
VERSION = 2
_OLDEST = 1  # lacks only `costs`, `population` and pooled levels, whose defaults say so


class _Header(msgspec.Struct):
    format: str
    version: int


class _File(_Header):
    model: ModelState


def write_model(state: ModelState, path: str | os.PathLike[str], inputs: tuple[Path, ...]) -> None:
    """Replace `path` whole or not at all, and never one of `inputs`."""
    text = msgspec.json.encode(_File(FORMAT, VERSION, state), enc_hook=np.ndarray.tolist)
    with atomic_write(path, inputs) as draft:
        draft.write_bytes(msgspec.json.format(text, indent=1) + b"\n")


def read_model(path: str | os.PathLike[str]) -> ModelState:
    name = repr(os.fspath(path))
    try:
        text = Path(path).expanduser().read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise OddsmithError(f"The model {name} cannot be opened: {error.strerror}.") from None
    foreign = OddsmithError(
        f"{name} is not an oddsmith model. Make one with `oddsmith fit DATA FORMULA -o model.json`."
    )
    if FORMAT.encode() not in text:
        raise foreign
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format == FORMAT and _OLDEST <= header.version <= VERSION:
            state = msgspec.json.decode(text, type=_File, dec_hook=_array).model
            if fault := next(faults(state), None):
                raise ValueError(fault)
            return state
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise OddsmithError(
            f"The model {name} is damaged: {error}. Restore it from a copy, or fit it again."
        ) from None
    if header.format != FORMAT or header.version < _OLDEST:
        raise foreign
    raise OddsmithError(
        f"The model {name} has format version {header.version}, from a newer oddsmith; this one "
        f"reads up to version {VERSION}. Install the newer one to open it."
    )


def _array(_: type, value: Any) -> np.ndarray:
    array = np.array(value)
    if array.ndim == 1 and array.dtype == object:  # JSON has null for NaN
        array = np.array([math.nan if x is None else x for x in value])
    if array.dtype.kind not in "if" or not array.ndim:
        raise ValueError("expected an array of numbers")
    return array.astype(np.float64, copy=False)
