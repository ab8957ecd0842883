"""Text as models read it: segmentation, characters, vocabulary, features and windows."""
