"""Methods that use a social graph or a knowledge graph."""
