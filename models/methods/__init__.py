"""The built-in models, with one module or package for each method."""
