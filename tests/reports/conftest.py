"""Synthetic results directories with known scores."""

import io
import zlib
from itertools import product

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

from shiftrec.common.io import write_json
from shiftrec.reports import compare, load_results, print_summary, write_report

DISPLAY = {"lightgcn": "LightGCN", "mf": "MF", "pop": "Most popular", "ease+logpop": "EASE+LogPop"}
GROUPS = {"item popularity": ["tail", "middle", "head"], "user activity": ["low", "mid", "high"]}
TIME_BINS = ["0-30 d", "30-90 d", "90-365 d", "over 365 d"]
SPECIAL_NAMES = [
    "=cmd|' /C calc'!A0",
    "$x^2_{a}$ & 50% #1",
    "<script>alert(1)</script>",
    r"_\input{nowhere} ~",
    '[bold]"q"--a;@b*',
    "β-naïve Łódź",
]
RESULT_COLUMNS = [
    "model",
    "seed",
    "run",
    "selection",
    "severity",
    "test",
    "matched",
    "metric",
    "value",
]


def build_citation(key):
    return {"key": key, "authors": "A Lab", "title": "Q&A: 5% of a GCN", "venue": "V", "year": 2020}


class StudyWriter:
    """A writer of a results directory in the stored format."""

    def __init__(self, directory, user_count=120, selection="iid"):
        self.directory, self.user_count, self.selection = directory, user_count, selection
        self.splits, self.run_names, self.rows, self.skipped = {}, [], [], []

    def add_split(
        self, dataset="shop", shift="popularity", severities=(0.0, 0.5, 1.0), tests=None, **fields
    ):
        """Write a split, and return its name. `tests` are (kind, matched, severity) tuples."""
        name = f"split-{len(self.splits)}"
        severities = severities if shift == "popularity" else (None,)
        counts = {"users": self.user_count, "items": 80, "train": 7000, "valid_iid": 1000}
        counts |= {"test_iid": 2000, "test_ood": 2000, "matched_users": self.user_count}
        record = {
            "dataset": dataset,
            "shift": shift,
            "seed": 0,
            "simulated": False,
            "noise": None,
            "severity": 0.5 if shift == "popularity" else None,
            "settings": {},
            "matched": True,
            "cut": None,
            "refits": False,
            "source_counts": {},
            "fingerprint": f"{zlib.crc32((dataset + shift).encode()):08x}",
            "side_fingerprint": "",
            "counts": counts,
            "citations": [build_citation("data2020")],
            "measures": {"ood_scored_share": 0.46},
            "audit": [{"check": "overlap", "status": "ok", "value": 0.0, "detail": "No leak."}],
            "parts": [],
            "side": [],
            "has_candidates": False,
        } | fields
        write_json(self.directory / "splits" / name / "split.json", record)
        degrees = 900 // np.arange(1, 81)
        items = {"item": [f"i{i}" for i in range(80)], "train": degrees, "test_iid": degrees // 4}
        pd.DataFrame(items | {"test_ood": np.sqrt(degrees).astype(int)}).to_parquet(
            self.directory / "splits" / name / "items.parquet"
        )
        matched = [(kind, True, severity) for severity in severities for kind in ("iid", "ood")]
        self.splits[name] = record, tests or [*matched, ("iid", False, None)]
        return name

    def add_runs(
        self,
        split,
        model,
        score=0.3,
        drop=0.3,
        seeds=(0,),
        selections=None,
        recalls=None,
        extra_metrics=None,
        diagnostic_files=False,
        **fields,
    ):
        """Write one run per seed. NDCG@20 is half of Recall@20.

        Args:
            recalls: Scalar or per-user Recall@20 by test kind. By default, sampled around `score`.
            extra_metrics: Values in the form of `recalls`, by metric name.
            fields: Values for run.json.
        """
        split_record, tests = self.splits[split]
        selections = selections or [self.selection]
        for seed in seeds:
            name = f"run-{len(self.run_names)}"
            directory = self.directory / "runs" / name
            self.run_names.append(name)
            identity = {key: split_record[key] for key in ("dataset", "shift")}
            identity |= {"model": model, "seed": seed, "split": split}
            record = identity | {
                "display": DISPLAY.get(model, model),
                "status": "done",
                "selection": self.selection,
                "rules": selections,
                "setup": "",
                "recipe": "fast",
                "steps": 100,
                "fit_seconds": 1 + 100 * score**2,
                "tunable": True,
                "citations": [build_citation("method2020")],
            }
            write_json(directory / "run.json", record | fields)
            if fields.get("status") == "failed":
                continue
            rng = np.random.default_rng([seed, zlib.crc32(model.encode())])
            user_ids = pd.array([f"u{index}" for index in range(self.user_count)], dtype="str")
            frames = []
            for selection, (kind, matched, severity) in product(selections, tests):
                scale = 1 if severity is None else 2 * severity / (0.5 + severity)
                mean = score * (1 - drop * scale * (kind == "ood"))
                mean *= (1 if matched else 1.2) * (1.1 if selection == "ood" else 1)
                recall = recalls[kind] if recalls else rng.binomial(20, mean, self.user_count) / 20
                columns = {"recall@20": recall, "ndcg@20": recall / 2}
                columns |= {key: values[kind] for key, values in (extra_metrics or {}).items()}
                test = {"selection": selection, "test": kind, "matched": matched}
                test["severity"] = np.nan if severity is None else severity
                frame = pd.DataFrame({"user": user_ids, **test, **columns})
                frames.append(frame.sample(frac=1, random_state=rng))
                means = {metric: frame[metric].mean() for metric in columns}
                for metric, value in (means | {"popularity@20": 400 * abs(drop)}).items():
                    self.rows.append(
                        identity | test | {"run": name, "metric": metric, "value": value}
                    )
            pd.concat(frames, ignore_index=True).to_parquet(directory / "per_user.parquet")
            if diagnostic_files:
                self._write_diagnostic_files(directory, split_record, model, score, drop)
        return self

    def _write_diagnostic_files(self, directory, split_record, model, score, drop):
        is_temporal = split_record["shift"] == "temporal"
        groupings = GROUPS | ({"time from cut": TIME_BINS} if is_temporal else {})
        constants = {"severity": split_record["severity"], "metric": "recall@20"}
        rows = [
            constants
            | {
                "selection": self.selection,
                "test": kind,
                "by": grouping,
                "group": group,
                "position": position,
                "value": score * (1 - drop * (kind == "ood") * (position + 1) / 3),
                "users": 40,
            }
            for grouping, groups in groupings.items()
            for position, group in enumerate(groups)
            for kind in ("iid", "ood")
        ]
        pd.DataFrame(rows).to_parquet(directory / "groups.parquet")
        steps = np.arange(10, 210, 10)
        curve = {"step": steps, "seconds": steps / 9, "loss": 9 / steps, "rule": self.selection}
        pd.DataFrame(curve | {"score": score * steps / (steps + 20)}).to_parquet(
            directory / "curve.parquet"
        )
        if "+logpop" in model:
            rows = [
                constants | {"strength": strength, "test": kind, "value": value}
                for strength in (0, 0.25, 0.5, 1)
                for kind, value in (
                    ("iid", score * (1 - strength**2 / 2)),
                    ("ood", score * (1 - drop + strength * (0.7 - strength))),
                )
            ]
            pd.DataFrame(rows).to_parquet(directory / "sweep.parquet")

    def write_index(self, **fields):
        """Write study.json and results.parquet, and return the directory."""
        results = pd.DataFrame(self.rows) if self.rows else pd.DataFrame(columns=RESULT_COLUMNS)
        results.to_parquet(self.directory / "results.parquet")
        index = {
            "name": self.directory.name,
            "command": "shiftrec run shop --out 'a <b>'",
            "commands": {},
            "selection": self.selection,
            "runs": self.run_names,
            "splits": list(self.splits),
            "skipped": self.skipped,
        }
        write_json(self.directory / "study.json", index | fields)
        return self.directory


@pytest.fixture(scope="session")
def create_study(tmp_path_factory):
    def create_writer(name="study", **options):
        return StudyWriter(tmp_path_factory.mktemp("results") / name, **options)

    return create_writer


@pytest.fixture
def study(create_study):
    return create_study()


@pytest.fixture(scope="session")
def special_names():
    """Model names with characters that HTML, LaTeX, Markdown, CSV or matplotlib interpret."""
    return SPECIAL_NAMES


@pytest.fixture(scope="session")
def two_model_results(create_study):
    study = create_study()
    split = study.add_split()
    study.add_runs(split, "lightgcn", 0.4, seeds=(0, 1))
    return study.add_runs(split, "pop", 0.2).write_index()


@pytest.fixture(scope="session")
def full_results(create_study):
    """A results directory with data for every figure and table, and with special names."""
    study, dataset = create_study(), "../R&D_$5 <i>100%"
    popularity = study.add_split(dataset)
    temporal = study.add_split("simulated", "temporal", simulated=True)
    noisy = study.add_split(dataset, noise="interactions=0.1", fingerprint="noisy")
    flags = ["It did <b>no</b> better."]
    for split in (popularity, temporal):
        study.add_runs(split, "lightgcn", 0.4, 0.3, seeds=(0, 1, 2), diagnostic_files=True)
        study.add_runs(split, "ease+logpop", 0.35, 0.1, diagnostic_files=True, flags=flags)
    for index, name in enumerate(SPECIAL_NAMES):
        score, drop = 0.3 - index / 40, 0.4 - index / 10
        study.add_runs(popularity, name, score, drop, variant_of="lightgcn", diagnostic_files=True)
    study.add_runs(popularity, "mf", status="failed", error="The loss is NaN.")
    study.add_runs(noisy, "lightgcn", 0.35, seeds=(0, 1))
    study.skipped.append(
        {"model": "gbsr", "dataset": dataset, "shift": "popularity", "reason": "No graph."}
    )
    return study.write_index()


@pytest.fixture(scope="session")
def full_report(full_results):
    return write_report(full_results).parent


@pytest.fixture(scope="session")
def load_comparison():
    def load_only_comparison(directories, **options):
        (comparison,) = compare(load_results(directories), **options)
        return comparison

    return load_only_comparison


@pytest.fixture(scope="session")
def capture_summary():
    def capture_output(directories, **options):
        console = Console(file=io.StringIO(), width=2000)
        print_summary(directories, console=console, **options)
        return console.file.getvalue()

    return capture_output


@pytest.fixture
def stubbed_rendering(monkeypatch):
    """Skip the drawing of figures, which takes most of a report's time."""
    monkeypatch.setattr("shiftrec.reports.writer.render_chart", lambda *_: {"svg": b"<svg/>"})
