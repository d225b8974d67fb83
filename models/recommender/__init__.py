"""A model with its ids: training with validation, top-k retrieval, saving and loading.

This is the only package in `models` that holds validation interactions. No method imports it.
"""
