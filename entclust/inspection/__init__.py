"""Stability, annotations and pictures, from the public members of a fitted model."""
