"""What is to be trained, and what was: settings, grids, studies, runs and model folders."""
