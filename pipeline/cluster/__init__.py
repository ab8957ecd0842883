"""Ray: a private one or a cluster, what it can supply, and jobs sent to it."""
