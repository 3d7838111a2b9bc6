"""The built-in models, one to a file, and the bases that several of them share."""
