"""Citations, and those of the papers that define both a method and a shift."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Citation:
    """A paper, as the report's bibliography lists it."""

    key: str
    authors: str
    """As BibTeX joins them, with `and`."""
    title: str
    venue: str
    year: int
    journal: bool = False


CAUSALDIFFREC = Citation(
    "zhao2025causaldiffrec",
    "Zhao, Chu and Yang, Enneng and Liang, Yuliang and Lan, Pengxiang and Liu, Yuting and "
    "Zhao, Jianzhe and Guo, Guibing and Wang, Xingwei",
    "Graph Representation Learning via Causal Diffusion for Out-of-Distribution Recommendation",
    "WWW",
    2025,
)
DCCF = Citation(
    "xu2023dccf",
    "Xu, Shuyuan and Tan, Juntao and Heinecke, Shelby and Li, Vena Jia and Zhang, Yongfeng",
    "Deconfounded Causal Collaborative Filtering",
    "ACM Transactions on Recommender Systems",
    2023,
    journal=True,
)
DICE = Citation(
    "zheng2021dice",
    "Zheng, Yu and Gao, Chen and Li, Xiang and He, Xiangnan and Li, Yong and Jin, Depeng",
    "Disentangling User Interest and Conformity for Recommendation with Causal Embedding",
    "WWW",
    2021,
)
MACR = Citation(
    "wei2021macr",
    "Wei, Tianxin and Feng, Fuli and Chen, Jiawei and Wu, Ziwei and Yi, Jinfeng and He, Xiangnan",
    "Model-Agnostic Counterfactual Reasoning for Eliminating Popularity Bias in Recommender System",
    "KDD",
    2021,
)
