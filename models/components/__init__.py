"""Losses, encoder changes and score adjustments that attach to a backbone."""
