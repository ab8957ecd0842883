"""One module a command. Each imports its stage only when it runs, so `--help` is instant."""
