from pathlib import Path

import pytest

from crafted import load_image


@pytest.fixture
def small_image(store: Path) -> None:
    """Loads the image `small`."""
    load_image("small")
