"""meta.json: what a run is, and how far it has come."""

import json
import platform
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from run_store.atomic import write_text

FORMAT_VERSION = 1
_PACKAGES = ("gradus", "torch", "numpy", "gymnasium", "minigrid")


def read_meta(folder: Path) -> dict[str, Any] | None:
    """The run's metadata, or None if there is no run in the folder."""
    path = folder / "meta.json"
    if not path.is_file():
        return None
    try:
        meta = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(
            f"{path} is damaged ({error}). Restore it, or use another --xpid."
        ) from None
    if not isinstance(meta, dict) or not {"format_version", "args", "status"} <= meta.keys():
        raise ValueError(f"{folder} holds a run that Gradus did not write. Use another --xpid.")
    check_version(path, meta["format_version"])
    return meta


def write_meta(folder: Path, meta: dict[str, Any]) -> None:
    write_text(
        folder / "meta.json", json.dumps({"format_version": FORMAT_VERSION} | meta, indent=2) + "\n"
    )


def check_version(path: Path, version: object) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format {version}, and this release reads format {FORMAT_VERSION}. "
            "Upgrade Gradus."
        )


def provenance() -> dict[str, Any]:
    """The versions in use, and the commit if this is a checkout."""
    versions: dict[str, str] = {"python": platform.python_version()}
    for package in _PACKAGES:
        for distribution in metadata.distributions(name=package):
            versions.setdefault(package, distribution.version)
    return {"versions": versions, "git_commit": _git_commit(Path(__file__).parent.parent)}


def _git_commit(root: Path) -> str | None:
    if not (root / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        return None
    return result.stdout.strip() or None
