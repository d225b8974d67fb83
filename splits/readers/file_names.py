"""The file names and extensions that identify each file role and format."""

import re
from pathlib import Path
from typing import NamedTuple

COMPRESSION_SUFFIX = r"(\.(gz|bz2|xz|zst|zip))?"
DATA_SUFFIX = rf"\.(txt|csv|tsv|dat|inter|parquet|pq|jsonl?){COMPRESSION_SUFFIX}"
ATOMIC_SUFFIX = r"\.(item|kg|link|net)"
"""RecBole's atomic files of side information, whose extension is their role."""
BINARY_SUFFIX = r"\.(xlsx?|ods|pkl|pickle|np[yz]|pt|mat|tar)"
NON_DATA_NAME = (
    r"(\.|~\$|readme|licen[cs]e|citation).*|.*\.(md|rst|pdf|py|ipynb|sh|toml|ya?ml|png|ini)"
)
NEGATIVE_SAMPLE_KEYWORD = r"(^|_)neg(ative)?s?(_|$)"
VALIDATION_KEYWORDS, TEST_KEYWORDS = "valid|validation|vali|val|dev", "test|testing"


def _build_partition_pattern(keywords: str, distribution: str = "") -> str:
    name = f"({keywords})(_?(set|data|split|file))?"
    if not distribution:
        return name
    return f"({keywords})(_?(set|data))?_?({distribution})(_?(set|data))?|({distribution})_?{name}"


PARTITION_PATTERNS = {
    "train": _build_partition_pattern("train|training") + "(_i?id)?|part_?1_inter",
    "valid_iid": _build_partition_pattern(VALIDATION_KEYWORDS, "iid|(?<!val)id"),
    "valid_ood": _build_partition_pattern(VALIDATION_KEYWORDS, "ood"),
    "test_iid": _build_partition_pattern(TEST_KEYWORDS, "i?id"),
    "test_ood": _build_partition_pattern(TEST_KEYWORDS, "ood"),
    "valid": _build_partition_pattern(VALIDATION_KEYWORDS) + "|part_?2_inter",
    "test": _build_partition_pattern(TEST_KEYWORDS) + "|part_?3_inter",
}
ROLE_PATTERNS = {
    **PARTITION_PATTERNS,
    "kg_links": "kg_links|item_index2entity_id|(?<=_)link_atomic",
    "kg": "kg|kg(?=_final$)|(?<=_)kg_atomic",
    "social": "social|trust|(?<=_)net_atomic",
    "item_features": "item_features|(?<=_)item_atomic",
    "log": "ratings|interactions|yelp_academic_dataset_review|(?<=_)inter",
}
"""The pattern of each role's file name in snake case, in order of precedence."""
PARTITION_ROLES = tuple(PARTITION_PATTERNS)


class FileNameMatch(NamedTuple):
    """The role that a file name contains, and the text before and after the role's keyword."""

    role: str
    prefix: str
    suffix: str

    @property
    def affixes(self) -> tuple[str, str]:
        return self.prefix, self.suffix

    @property
    def is_exact(self) -> bool:
        return not any(self.affixes)

    @property
    def is_partition(self) -> bool:
        return self.role in PARTITION_ROLES


def match_file_name(name: str) -> FileNameMatch | None:
    """Return the match of the first role whose pattern occurs in the file name, if any."""
    stem = re.sub(rf"\.(?!inter|item|kg|link|net)[a-z]+{COMPRESSION_SUFFIX}$", "", name, flags=re.I)
    stem = re.sub(f"{ATOMIC_SUFFIX}$", r"_\1_atomic", stem, flags=re.IGNORECASE)
    stem = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", stem).lower()
    for role, pattern in ROLE_PATTERNS.items():
        if role in PARTITION_ROLES:
            pattern = rf"(?P<prefix>.*_)??({pattern})(?P<suffix>_.*?|\d+)??(_inter)?"
            is_excluded = re.search(NEGATIVE_SAMPLE_KEYWORD, stem) or stem.endswith("_atomic")
        else:
            pattern = rf"(?P<prefix>.*_)??({pattern})(?P<suffix>_final)?"
            is_excluded = False
        if not is_excluded and (match := re.fullmatch(pattern, stem)):
            prefix, suffix = match["prefix"] or "", (match["suffix"] or "").lstrip("_")
            if role in PARTITION_ROLES or not prefix or stem.endswith(("_atomic", "_inter")):
                return FileNameMatch(role, prefix, suffix)
    return None


def list_entity_link_files(graph_path: Path) -> list[Path]:
    """Return the item-entity link files of an export, RecBole or KGCN next to `graph_path`."""
    names = (f"{graph_path.stem}_links.csv", f"{graph_path.stem}.link", "item_index2entity_id.txt")
    return [path for name in names if (path := graph_path.parent / name).is_file()]


def has_data_suffix(name: str) -> bool:
    """Return whether the extension allows a file to be read without an explicit role."""
    return bool(re.search(f"({DATA_SUFFIX}|{ATOMIC_SUFFIX})$", name, re.IGNORECASE))


def has_binary_suffix(name: str) -> bool:
    """Return whether the extension is that of a format other than plain or compressed text."""
    pattern = rf"({BINARY_SUFFIX}{COMPRESSION_SUFFIX}|\.parquet|\.pq)$"
    return bool(re.search(pattern, name, re.IGNORECASE))
