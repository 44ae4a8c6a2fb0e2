import json
from pathlib import Path

import pytest


def cases(key):
    """Every case listed under `key` in any file of tests/golden."""
    return [
        pytest.param(case, id=f"{path.stem}-{index}")
        for path in sorted((Path(__file__).parent / "golden").glob("*.json"))
        for index, case in enumerate(json.loads(path.read_text()).get(key, []))
    ]
