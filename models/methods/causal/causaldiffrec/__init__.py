"""CausalDiffRec: LightGCN on latent embeddings that are invariant across generated environments."""
