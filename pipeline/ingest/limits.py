"""The most that a data file may hold. docs/data-files.md states these, and a test compares them."""

# In characters.
RECORD = 32_000_000
PASSAGE = 200_000
QUESTION = 2_000
WORD = 10_000

# Brackets inside brackets, in one record.
NESTING = 100

# In bytes. WebQA's training file unpacks to about 14 times its size.
UNPACKED = 32_000_000_000
PACKING_RATIO = 200
ANY_RATIO_BELOW = 100_000_000

# A file is refused when its bad records exceed both.
BAD_RECORDS = 20
BAD_SHARE = 0.05
