"""Checkpoints: tensors and plain data only, written atomically and verified when read."""

import io
import pickle
import re
import zipfile
from pathlib import Path
from typing import Any

import torch

from run_store.atomic import replacing
from run_store.meta import FORMAT_VERSION, check_version


def save_checkpoint(path: Path, state: dict[str, Any]) -> None:
    buffer = io.BytesIO()  # so that a full disk is an OSError, not a fault inside torch's writer
    torch.save({"format_version": FORMAT_VERSION} | state, buffer)
    with replacing(path) as file:
        file.write(buffer.getbuffer())


def load_checkpoint(path: Path) -> dict[str, Any]:
    """The stored state, on the CPU. No code in the file is run."""
    cure = "Put a copy, or an archived model_<updates>.tar, in its place."
    data = io.BytesIO(path.read_bytes())
    try:
        intact = zipfile.ZipFile(data).testzip() is None  # torch.load ignores the checksums
    except (zipfile.BadZipFile, ValueError, NotImplementedError, RuntimeError, EOFError):
        intact = False
    if not intact:
        raise ValueError(f"{path} is damaged or is not a checkpoint. {cure}")
    try:
        data.seek(0)
        state = torch.load(data, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError):
        state = None
    if not isinstance(state, dict) or "format_version" not in state:
        raise ValueError(f"{path} is not a checkpoint that Gradus wrote. {cure}")
    check_version(path, state["format_version"])
    return state


def archived_checkpoints(folder: Path) -> list[Path]:
    """The files model_<updates>.tar, oldest first."""
    found = (re.fullmatch(r"model_(\d+)\.tar", path.name) for path in folder.iterdir())
    return [folder / m[0] for m in sorted(filter(None, found), key=lambda m: int(m[1]))]
