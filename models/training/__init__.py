"""The training loop, with its batches, callbacks and checkpoints."""
