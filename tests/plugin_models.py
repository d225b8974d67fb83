"""Plug-in models with known behavior, most of which are faulty."""

import os
import signal
import threading
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch

from shiftrec.models import Choice, Model, Settings, Stage, TrainedModel


class Raises(Model):
    def solve(self):
        raise MemoryError("allocation failed")


class NotANumber(Model):
    def plain_scorer(self):
        return lambda users: np.full((len(users), self.data.n_items), np.nan, np.float32)


class Constant(Model):
    def plain_scorer(self):
        return lambda users: np.zeros((len(users), self.data.n_items), np.float32)


class Interrupts(Model):
    def solve(self):
        raise KeyboardInterrupt


class MarkerSettings(Settings):
    marker: str = ""


class DiesOnce(Constant):
    """Kills its own process if the marker file exists, and removes the file first."""

    Config = MarkerSettings

    def solve(self):
        if Path(self.config.marker).is_file():
            Path(self.config.marker).unlink()
            os.kill(os.getpid(), signal.SIGKILL)


class SignSettings(Settings):
    sign: int = -1
    search: ClassVar = {"sign": Choice((-1, 0, 1))}


class Signed(Model):
    """Popularity at 1, its opposite at -1, and an error at 0."""

    Config = SignSettings

    def plain_scorer(self):
        scores = self.data.item_degrees.astype(np.float32) * (1 // self.config.sign)
        return lambda users: np.tile(scores, (len(users), 1))


class NumpyChoiceSettings(SignSettings):
    search: ClassVar = {"sign": Choice(tuple(np.array([-1, 1])))}


class NumpyChoice(Signed):
    Config = NumpyChoiceSettings


class Hangs(Model):
    """Creates the marker file from its scorer, and then never returns."""

    Config = MarkerSettings

    def plain_scorer(self):
        def score_users(users):
            Path(self.config.marker).touch()
            threading.Event().wait()

        return score_users


class Counting(TrainedModel):
    """After n steps, the item with n training interactions has the highest score."""

    def __init__(self, data, config, context):
        super().__init__(data, config, context)
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.register_buffer("count", torch.tensor(0))

    def stages(self):
        return [Stage([self.weight], lambda step: self.count.add_(1), lambda _: self.weight * 0)]

    def plain_scorer(self):
        scores = self.data.item_degrees.astype(np.float32)
        scores[scores == int(self.count)] = 1e9
        return lambda users: np.tile(scores, (len(users), 1))
