"""The `preprocess` stage: from records to a stored data set."""
