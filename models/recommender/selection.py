"""Selection of a checkpoint and a score adjustment strength for each criterion."""

from dataclasses import dataclass
from functools import cache

from ...common.records import SelectionRecord
from ..scorers import Scorer
from ..spec import ModelSpec
from .fitting import ModelFitter
from .training import Training


@dataclass(frozen=True, eq=False)
class ModelSelector:
    """Applies the score adjustment of `spec`, if any, to a training that others may share."""

    spec: ModelSpec
    fitter: ModelFitter
    seed: int

    def select_checkpoints(self) -> dict[str, SelectionRecord]:
        """Return each criterion's checkpoint, with the strength that its validation set selects."""
        training = self.fitter.validated_training
        if not self.fitter.inputs.validations:
            return {"last": SelectionRecord(step=training.record.step_count)}
        adjusts_scores = any(component.cls.adjusts_scores for component in self.spec.classes[1:])

        @cache
        def compute_scores(step: int, strength: float | None) -> dict[str, float]:
            validator = self.fitter.get_validator(training.id_index, self.seed)
            return validator(self._create_adjusted_scorer(training, step, strength))

        selections = {}
        for criterion, checkpoint in training.record.checkpoints.items():
            step, strength, score = checkpoint.step, None, checkpoint.score
            if adjusts_scores or score is None:
                strengths = self.spec.strengths or (None,)
                scores = {value: compute_scores(step, value)[criterion] for value in strengths}
                strength, score = max(scores.items(), key=lambda item: item[1])
            selections[criterion] = SelectionRecord(
                step=step, strength=strength, validation_score=score
            )
        return selections

    def resolve_strength(self, strength: float | None) -> float | None:
        """Return `strength`, or by default the `strength` setting of `spec`, if it has one.

        The shared model may have been built with another specification's value.
        """
        if strength is None:
            for component in self.spec.classes[1:]:
                if component.cls.strengths:
                    return self.spec.settings[f"{component.name}.strength"]
        return strength

    def get_final_step(self, selected_step: int) -> int:
        """Return the checkpoint of the final training that corresponds to `selected_step`."""
        is_refitted = self.fitter.inputs.refit_train is not None
        return self.fitter.final_training.record.step_count if is_refitted else selected_step

    def create_final_scorer(self, selected_step: int, strength: float | None) -> Scorer:
        """Return the final model's scorer, which is valid until another checkpoint is loaded."""
        step = self.get_final_step(selected_step)
        return self._create_adjusted_scorer(self.fitter.final_training, step, strength)

    def _create_adjusted_scorer(
        self, training: Training, step: int, strength: float | None
    ) -> Scorer:
        training.load_checkpoint(step)
        with self.spec.attach_score_adjustment(training.model, self.seed):
            return training.model.create_scorer(self.resolve_strength(strength))
