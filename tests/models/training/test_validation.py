import json

import numpy as np
import pytest

from shiftrec.models import fit_model


def get_best_steps(result):
    return {criterion: best.step for criterion, best in result.best_checkpoints.items()}


def test_fit_model_keeps_best_weights_for_each_criterion(
    build_model, compute_scores, create_validator
):
    model = build_model("lightgcn", epochs=5, checks=100, patience=1)
    result = fit_model(model, create_validator(iid=[1, 5, 2, 3, 4], ood=[1, 2, 3, 9, 4]))
    assert get_best_steps(result) == {"iid": 2, "ood": 4}
    model.load_state(result.best_checkpoints["iid"].state)
    expected = build_model("lightgcn", epochs=5)
    fit_model(expected, stop_step=2)
    np.testing.assert_array_equal(compute_scores(model), compute_scores(expected))


@pytest.mark.parametrize("offset", [0, -20])
def test_fit_model_keeps_early_stopped_checkpoint_when_other_criterion_improves(
    build_model, create_validator, offset
):
    validate = create_validator(
        iid=np.array([5, 1, 1, 9, 9, 9, 9, 9, 9, 9]) + offset,
        ood=np.array([1, 2, 3, 4, 5, 1, 1, 1, 1, 1]) + offset,
    )
    result = fit_model(build_model("mf", epochs=10, checks=100, patience=0.2), validate)
    assert get_best_steps(result) == {"iid": 1, "ood": 5}
    assert (result.step_count, result.early_stopped) == (7, ["iid", "ood"])


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1, 2, 3, 4, 9], True),
        ([1, 2, 3, 4, 4.01], False),
        ([-9, -8, -7, -4, -3], True),
        ([-9, -8, -7, -4, -3.99], False),
    ],
)
def test_checkpoint_is_improving_only_after_relative_gain(
    build_model, create_validator, scores, expected
):
    result = fit_model(build_model("mf", epochs=5, checks=100), create_validator(iid=scores))
    assert result.best_checkpoints["iid"].is_improving is expected


@pytest.mark.parametrize(("name", "skipped_steps"), [("lightgcn", 2), ("sgl", 8), ("mf", 0)])
def test_validation_skips_initialization_and_warm_up(build_model, name, skipped_steps):
    model = build_model(name, epochs=40, checks=100, patience=1)
    result = fit_model(model, lambda scorer: {"iid": 1.0})
    assert result.best_checkpoints["iid"].step == skipped_steps + 1


@pytest.mark.parametrize("name", ["mf", "pop"])
@pytest.mark.parametrize("score", [np.nan, np.inf])
def test_validation_raises_for_non_finite_score(build_model, name, score):
    with pytest.raises(FloatingPointError, match=f"score of 'ood' is {score}"):
        fit_model(build_model(name), lambda scorer: {"iid": 1.0, "ood": score})


def test_curve_is_json_compatible_with_numpy_scores(build_model, create_validator):
    validate = create_validator(iid=np.float32([0.5, 0.25]))
    curve = fit_model(build_model("mf", epochs=2), validate).curve
    assert json.loads(json.dumps(curve)) == curve
    assert [(point["step"], point["scores"]) for point in curve] == [
        (1, {"iid": 0.5}),
        (2, {"iid": 0.25}),
    ]
    assert set(curve[0]) == {"step", "seconds", "loss", "scores"}
