"""Readers of a single file or frame: interactions, side information and predictions."""
