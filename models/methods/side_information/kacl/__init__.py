"""KACL: contrastive learning between learned views of the interactions and a knowledge graph."""
