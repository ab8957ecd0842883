"""The stages of the pipeline. Internal: use the command line, or the `a3net` library."""
