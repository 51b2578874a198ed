"""Execute the notebooks and set them as a book that needs no network."""
