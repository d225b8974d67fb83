"""The names and locations of the built-in models and components, none of which it imports."""

from pathlib import Path

from ..common.registry import Registry, RegistryEntry

_MODEL_ENTRIES = {
    "random": RegistryEntry(
        "Random", "methods.baselines.nonpersonalized:Random", "Seeded random scores"
    ),
    "pop": RegistryEntry(
        "MostPop", "methods.baselines.nonpersonalized:Popular", "Training interaction counts"
    ),
    "recentpop": RegistryEntry(
        "RecentPop",
        "methods.baselines.nonpersonalized:RecentlyPopular",
        "Recent training interaction counts",
    ),
    "itemknn": RegistryEntry(
        "ItemKNN", "methods.baselines.itemknn:ItemKNN", "Item neighbours; closed form"
    ),
    "ease": RegistryEntry(
        "EASE", "methods.baselines.ease:EASE", "Item-item ridge regression; closed form"
    ),
    "gfcf": RegistryEntry("GF-CF", "methods.baselines.gfcf:GFCF", "Graph filters; closed form"),
    "ials": RegistryEntry("iALS", "methods.baselines.ials:IALS", "Alternating least squares"),
    "mf": RegistryEntry("MF", "methods.baselines.mf:MF", "Matrix factorisation with BPR"),
    "lightgcn": RegistryEntry(
        "LightGCN", "methods.graph.lightgcn:LightGCN", "Linear graph propagation"
    ),
    "sgl": RegistryEntry("SGL", "methods.graph.sgl:SGL", "Contrastive learning with graph dropout"),
    "simgcl": RegistryEntry(
        "SimGCL", "methods.graph.simgcl:SimGCL", "Contrastive learning with embedding noise"
    ),
    "xsimgcl": RegistryEntry(
        "XSimGCL", "methods.graph.simgcl:XSimGCL", "Cross-layer contrastive learning with noise"
    ),
    "hccf": RegistryEntry(
        "HCCF", "methods.graph.hccf:HCCF", "Contrastive learning with a hypergraph"
    ),
    "lightgcl": RegistryEntry(
        "LightGCL", "methods.graph.lightgcl:LightGCL", "Contrastive learning with an SVD view"
    ),
    "kacl": RegistryEntry(
        "KACL",
        "methods.side_information.kacl.model:KACL",
        "Contrastive learning; needs a knowledge graph",
    ),
    "lightgcn-s": RegistryEntry(
        "LightGCN-S",
        "methods.side_information.lightgcn_s:LightGCNS",
        "LightGCN; needs a social graph",
    ),
    "gbsr": RegistryEntry(
        "GBSR", "methods.side_information.gbsr:GBSR", "Gated social links; needs a social graph"
    ),
    "dccf": RegistryEntry(
        "DCCF", "methods.causal.dccf.model:DCCF", "Front-door adjustment; needs item features"
    ),
    "causaldiffrec": RegistryEntry(
        "CausalDiffRec",
        "methods.causal.causaldiffrec.model:CausalDiffRec",
        "Diffusion across generated environments",
    ),
}

_COMPONENT_ENTRIES = {
    "adjnorm": RegistryEntry(
        "r-AdjNorm", "components.adjnorm:AdjNorm", "Encoder: asymmetric degree normalisation"
    ),
    "drgnn": RegistryEntry(
        "DR-GNN", "components.drgnn:DRGNN", "Encoder: worst-case neighbour weights"
    ),
    "ssm": RegistryEntry(
        "SSM", "components.ssm:SampledSoftmax", "Loss: sampled softmax on cosine similarities"
    ),
    "directau": RegistryEntry(
        "DirectAU", "components.directau:DirectAU", "Loss: alignment and uniformity"
    ),
    "ips": RegistryEntry("IPS", "components.ips:IPS", "Loss: inverse propensity weights"),
    "cause": RegistryEntry(
        "CausE", "components.cause:CausE", "Loss: regularisation towards a uniform sample"
    ),
    "dice": RegistryEntry(
        "DICE", "components.dice:DICE", "Loss: disentangled interest and conformity"
    ),
    "macr": RegistryEntry(
        "MACR", "components.macr:MACR", "Loss and scores: removes the item's direct effect"
    ),
    "pd": RegistryEntry("PD", "components.pda:PD", "Loss: popularity deconfounding"),
    "pda": RegistryEntry(
        "PDA", "components.pda:PDA", "Loss and scores: PD with predicted popularity"
    ),
    "bc": RegistryEntry(
        "BC", "components.bc:BCLoss", "Loss: sampled softmax with bias-aware margins"
    ),
    "logpop": RegistryEntry(
        "LogPop", "components.logpop:LogPop", "Scores: subtracts log popularity from any model"
    ),
}

MODELS = Registry(
    kind="model",
    group="shiftrec.models",
    package="shiftrec.models",
    base_location="base:Model",
    base_hint="shiftrec.models.Model",
    entries=_MODEL_ENTRIES,
)
COMPONENTS = Registry(
    kind="component",
    group="shiftrec.components",
    package="shiftrec.models",
    base_location="components.base:Component",
    base_hint="PairwiseLoss, RankingLoss, EncoderChange or ScoreAdjustment",
    entries=_COMPONENT_ENTRIES,
)


def split_references(model: str, directory: Path = Path()) -> list[str]:
    """Split a string such as "lightgcn+mine.py:Focal" at each "+" that is not in a file's path.

    Args:
        directory: The base directory of relative paths.
    """
    tokens, references = model.split("+"), []
    while tokens:
        end = next((index for index, token in enumerate(tokens, 1) if ".py:" in token), 1)
        path = Path("+".join(tokens[:end]).strip().rpartition(":")[0])
        token_count = end if (directory / path.expanduser()).is_file() else 1
        references.append("+".join(tokens[:token_count]).strip())
        tokens = tokens[token_count:]
    return references
