"""Stored metric names, such as "recall@20" and "exposed_auc"."""

DEFAULT_CUTOFF = 20


def parse_metric_name(name: str) -> tuple[str, int | None]:
    """Return the metric's family and its cut-off, as in ("recall", 20) or ("exposed_auc", None)."""
    family, _, cutoff = name.rpartition("@")
    return (family, int(cutoff)) if family and cutoff.isdecimal() else (name, None)


def format_metric_name(family: str, cutoff: int | None) -> str:
    """Return the inverse of `parse_metric_name`."""
    return family if cutoff is None else f"{family}@{cutoff}"
