"""The names of the built-in shifts. Listing them imports neither NumPy nor pandas."""

from ...common.errors import ShiftrecError
from ...common.registry import Reference, Registry, RegistryEntry, ResolvedClass

_ENTRIES = {
    "popularity": RegistryEntry(
        "Popularity",
        "popularity:PopularityShift",
        "Test interactions are sampled towards rare items, at several severities",
    ),
    "temporal": RegistryEntry(
        "Temporal", "temporal:TemporalShift", "All interactions after one global cut in time"
    ),
    "temporal-user": RegistryEntry(
        "Temporal per user", "temporal:TemporalUserShift", "Each user's latest 20% of activity"
    ),
    "exposure": RegistryEntry(
        "Exposure",
        "exposure:ExposureShift",
        "Train on self-selected interactions, test on randomly exposed ones",
    ),
    "longtail": RegistryEntry(
        "Long tail",
        "published:LongtailShift",
        "Items with at most 20 interactions, as in CausalDiffRec's files",
    ),
    "uniform": RegistryEntry(
        "Uniform",
        "published:UniformShift",
        "Equally many interactions of each item, as in CausalDiffRec's paper",
    ),
    "skew": RegistryEntry(
        "SKEW",
        "published:SkewShift",
        "Each user's interactions sampled by inverse popularity, as in DCCF",
    ),
    "macr": RegistryEntry(
        "MACR", "published:MACRShift", "Each item's latest few interactions, as in MACR"
    ),
    "dice": RegistryEntry(
        "DICE",
        "published:DICEShift",
        "Interactions sampled by capped inverse popularity, as in DICE",
    ),
    "given": RegistryEntry(
        "Given", "given:GivenShift", "The dataset's predefined training and test files"
    ),
}

SHIFTS = Registry(
    kind="shift",
    group="shiftrec.shifts",
    package="shiftrec.splits.shifts",
    base_location="base:Shift",
    base_hint="shiftrec.splits.Shift",
    entries=_ENTRIES,
)


def resolve_shift(shift: Reference) -> ResolvedClass:
    """Import or load the class of `shift`.

    Raises:
        ShiftrecError: `shift` does not resolve, or is a plug-in with a built-in shift's name.
    """
    resolved = SHIFTS.resolve_class(shift)
    if resolved.name in SHIFTS and not resolved.is_registered:
        raise ShiftrecError(
            f"The class {resolved.display} would have the name of the built-in {resolved.name} "
            "shift, so their results could not be distinguished. Rename the class."
        )
    return resolved
