"""`serve`: a model and its documents, behind a page and `POST /answer`."""
