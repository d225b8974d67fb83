import pytest


@pytest.fixture
def crashing_study(get_plugin, tmp_path):
    """Options with a model that kills its worker once, after the marker has been made."""
    marker = tmp_path / "marker"
    settings = {"dim": 8, "marker": str(marker)}
    options = {
        "models": [get_plugin("DiesOnce"), "ials"],
        "seeds": 2,
        "set": settings,
        "threads": 1,
        "engine": "torch",
    }
    return options, marker
