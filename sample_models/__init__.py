"""Small real .ms files, and the code that builds them (`python -m sample_models`).

NAME.png and NAME.labels.txt, where they exist, are a sample's input and the names of its classes.
"""

import json
from pathlib import Path

FOLDER = Path(__file__).parent
CATALOGUE = FOLDER / "stories.json"


def stories() -> dict[str, str]:
    """Each sample's name and its one-line story."""
    return json.loads(CATALOGUE.read_bytes())


def path(name: str) -> Path:
    return FOLDER / f"{name}.ms"
