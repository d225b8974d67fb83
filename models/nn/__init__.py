"""Graph operations, losses and layers that several methods share."""
