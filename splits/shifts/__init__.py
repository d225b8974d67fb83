"""The shifts, each of which partitions a dataset into training, validation and test pools."""
