"""Files become blocks, blocks become passages, and an index ranks the passages."""
