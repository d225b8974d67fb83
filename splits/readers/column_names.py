"""The column names that identify each role, for each kind of file."""

import re
from collections.abc import Mapping, Sequence

Schema = Mapping[str, Sequence[str]]
"""For each column role, groups of space-separated name patterns, in order of precedence."""

QUALIFIER = "(proc|raw|org|orig|original|new|remap|remapped|mapped|encoded|hashed|anon|int|global)"
ID_SUFFIX = "(id|idx|index|key|no|num|number|code|token|hash|uuid)"
RECBOLE_TYPE_SUFFIX = r":(token|float)(_seq)?$"
TIME_KEYWORD = r"(?i:time|date|epoch|since|when|created|(^|[\W_])(ts|at)$)"


def _build_id_patterns(nouns: str, exact_names: str) -> tuple[str, str]:
    """Return the exact names of an id column, then those with a qualifier, as in user_procid."""
    noun = f"({nouns.replace(' ', '|')})"
    return (
        f"{noun}(id|idx)? {exact_names}",
        f"{QUALIFIER}?{noun}{QUALIFIER}?{ID_SUFFIX}?{QUALIFIER}?",
    )


USER_NAMES = (
    "userid uid",
    *_build_id_patterns("user customer reviewer visitor member client", "username u"),
)
ITEM_NAMES = (
    "itemid iid parentasin",
    *_build_id_patterns(
        "item movie product artist business recipe video book song track article game",
        "asin isbn sku i",
    ),
)
TIME_NAMES = (
    "timestamp unixreviewtime timems timestampms ts unixtime",
    "time date datetime createdat eventtime reviewtime reviewdate ratedat tdat",
)

INTERACTION_SCHEMA: Schema = {
    "user": USER_NAMES,
    "item": ITEM_NAMES,
    "rating": (
        "rating ratings overall stars bookrating",
        "label click clicked isclick watchratio relevant liked like feedback",
        "score weight playcount plays count",
    ),
    "time": TIME_NAMES,
    "part": ("split xlabel", "part partition subset set splitlabel datasplit"),
    "history": ("itemidlist itemlist itemids items itemseq", "(item)?(hist|history)(item)?(id)?s?"),
}
SOCIAL_GRAPH_SCHEMA: Schema = {
    "user": ("userid user user1 userid1 source sourceid src from follower truster trustor",),
    "friend": (
        "friendid friend friendlist friends user2 userid2 target targetid dst to followee trustee",
    ),
    "rating": ("weight trust sign",),
    "time": TIME_NAMES,
}
KNOWLEDGE_GRAPH_SCHEMA: Schema = {
    "head": ("head headid subject source h",),
    "relation": ("relation relationid predicate r",),
    "tail": ("tail tailid object target t",),
    "time": TIME_NAMES,
}
ENTITY_LINK_SCHEMA: Schema = {
    "item": ITEM_NAMES,
    "entity": ("entity entityid",),
    "time": TIME_NAMES,
}
ITEM_FEATURE_SCHEMA: Schema = {
    "item": (*ITEM_NAMES, "id"),
    "time": (*TIME_NAMES, "updatedat validfrom asof(date)?"),
}
PREDICTION_SCHEMA: Schema = {
    "user": (*USER_NAMES, "query qid"),
    "item": (*ITEM_NAMES, "docid docno"),
    "score": ("score scores prediction pred",),
    "rank": ("rank position",),
}


def normalize_column_name(name: str) -> str:
    """Return `name` in lower case, without punctuation or a RecBole type suffix."""
    return re.sub(rf"{RECBOLE_TYPE_SUFFIX}|[\W_]", "", name[:200].casefold())


def match_column_names(names: Sequence[str], pattern_groups: Sequence[str]) -> list[int]:
    """Return the indices of the `names` that match the first pattern group with any match."""
    names = [normalize_column_name(name) for name in names]
    for group in pattern_groups:
        pattern = re.compile(group.replace(" ", "|"))
        if indices := [index for index, name in enumerate(names) if pattern.fullmatch(name)]:
            return indices
    return []
