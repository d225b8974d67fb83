"""Causal methods."""
