"""Turns rows of features into embeddings."""
