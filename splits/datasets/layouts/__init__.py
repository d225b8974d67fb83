"""Directory layouts: the roles of a dataset's files, and their assembly into a `Dataset`."""
