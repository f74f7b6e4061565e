"""Results as netCDF files, which plain xarray opens too."""

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxbandit.core.checks import check_type
from jaxbandit.storage.atomic import replacing

FORMAT_VERSION = 1
RESULT, PROGRESS = "result.nc", "progress"  # in a folder of `jaxbandit run`
_VERSION, _CHECKSUM = "format_version", "checksum"


def save(result: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Writes a result to `path`, whole or not at all."""
    check_type("result", result, xr.Dataset, "the Dataset that simulate returned")
    result = result.drop_encoding()
    marked = result.assign_attrs({_VERSION: FORMAT_VERSION, _CHECKSUM: _checksum(result)})
    # These let any netCDF reader notice damage; the attribute also covers names and settings.
    encoding = {
        name: {"fletcher32": True}
        for name, variable in result.variables.items()
        if variable.ndim and variable.size and variable.dtype.kind in "iuf"
    }
    with replacing(Path(path).expanduser()) as temporary, _DeferringFile(temporary, "w+") as file:
        marked.to_netcdf(file, engine="h5netcdf", encoding=encoding)


class _DeferringFile(io.FileIO):
    """Raises a failed write only on closing. HDF5 answers one by crashing the interpreter."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        return size or 0 if self.error else super().truncate(size)

    def close(self) -> None:
        super().close()
        if error := self.error:
            self.error = None
            raise error


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Reads what `save` wrote, or the result in a folder of `jaxbandit run`.

    It needs none of the classes that the study used.
    """
    if (path := Path(path).expanduser()).is_dir():
        if not (path / RESULT).exists() and (path / PROGRESS).exists():
            raise ValueError(f"The study in {path} is unfinished; the same command carries it on")
        path /= RESULT
    with path.open("rb") as file:
        try:
            result = xr.load_dataset(file, engine="h5netcdf")
        except MemoryError:
            raise
        except Exception as error:  # HDF5 reports damage as any of half a dozen types
            raise ValueError(f"{path} is damaged, or not a saved result: {error}") from None
    version, checksum = (result.attrs.pop(name, None) for name in (_VERSION, _CHECKSUM))
    if not isinstance(version, int | np.integer):
        raise ValueError(f"{path} was not written by jaxbandit.save: it has no format version")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this jaxbandit reads up to "
            f"{FORMAT_VERSION}; upgrade jaxbandit"
        )
    if checksum != _checksum(result):
        raise ValueError(f"{path} is damaged, or was edited: it does not match its checksum")
    if "seed" in result.attrs:
        result.attrs["seed"] = int(result.attrs["seed"])
    return result.drop_encoding()


def _checksum(result: xr.Dataset) -> str:
    """Of the values, labels and settings, in a form that a round trip does not change."""
    digest = hashlib.sha256(f"{result.attrs.get('settings')}{result.attrs.get('seed')}".encode())
    for name, variable in sorted(result.variables.items(), key=lambda item: str(item[0])):
        digest.update(f"{name} {' '.join(map(str, variable.dims))}".encode())
        values = variable.values
        if values.dtype.kind in "biuf":
            digest.update(np.ascontiguousarray(values, "<f8").data)
        elif values.dtype.kind in "OUT":
            digest.update("\0".join(map(str, values.flat)).encode())
    return digest.hexdigest()
