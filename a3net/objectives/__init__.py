"""Training methods, one file each. `config.METHODS` lists them.

A `Method` is written in terms of `Passes` and their `Variable`s. `Adversary` runs one in a user's
own loop, and `Objective` in the pipeline's.
"""
