import pytest

from shiftrec.benchmark.contract import CHECKS, check_beats_random
from shiftrec.models.registry import COMPONENTS, MODELS

ENCODER_CHANGES = ["adjnorm", "drgnn"]
MODEL_NAMES = [
    *MODELS,
    *(f"lightgcn+{component}" for component in COMPONENTS),
    *(f"mf+{component}" for component in COMPONENTS if component not in ENCODER_CHANGES),
]


@pytest.mark.parametrize(
    ("name", "check"),
    [
        (name, check)
        for name in MODEL_NAMES
        for check in CHECKS
        if (name, check) != ("random", check_beats_random)
    ],
)
def test_built_in_model_passes_contract_check(name, check):
    check(name)
