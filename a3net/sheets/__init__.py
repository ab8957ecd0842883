"""The one reader of CSV files and workbooks, for documents and for data files."""
