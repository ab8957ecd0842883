"""The most that a data file may hold. docs/data-files.md states these, and a test compares them."""

# In characters.
RECORD = 32_000_000
PASSAGE = 200_000
QUESTION = 2_000
WORD = 10_000

# In bytes. WebQA's training file unpacks to about 14 times its size.
UNPACKED = 32_000_000_000
PACKING_RATIO = 200
ANY_RATIO_BELOW = 100_000_000

# Of a Parquet or Arrow file.
ROWS = 5_000_000

# Of a workbook: bytes of memory to read it, and cells from A1 to a sheet's last.
WORKBOOK_MEMORY = 2_000_000_000
SHEET_CELLS = 10_000_000

# A table's header is among this many of its first lines that are not blank.
HEADER_LINES = 50

# A file is refused when its bad records exceed both.
BAD_RECORDS = 20
BAD_SHARE = 0.05
