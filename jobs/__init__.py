"""The command line: flags, one call to the pipeline, and printing."""
