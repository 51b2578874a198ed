"""The clusterer. Start at `splits.find_splits`: project, partition, test, choose, fit a rule."""
