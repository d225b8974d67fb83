import pytest

from shiftrec.models.training import trainer


@pytest.fixture
def checkpoint_path(tmp_path, monkeypatch):
    """The path of a checkpoint file that the trainer rewrites after every step."""
    monkeypatch.setattr(trainer, "SECONDS_BETWEEN_SAVES", 0)
    return tmp_path / "checkpoint.safetensors"


@pytest.fixture
def create_validator():
    """Return a function that makes a validator which replays each criterion's given scores."""

    def create_function(**curves):
        scores = zip(*curves.values(), strict=True)
        return lambda scorer: dict(zip(curves, next(scores), strict=True))

    return create_function
