"""The word vectors in a release's `embedding/` folder."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from a3net.errors import InputError
from pipeline.ingest import DataFile, open_text

WordVectors = tuple[list[str], np.ndarray]


def read_vectors(embedding: Mapping[str, DataFile]) -> WordVectors | None:
    """The words of `wordvecs.vcb` and the rows of `wordvecs.txt`, or None with neither."""
    names, numbers = embedding.get("wordvecs.vcb"), embedding.get("wordvecs.txt")
    if names is None and numbers is None:
        return None
    way_out = "Restore the embedding folder, or move it away to go without word vectors."
    if names is None or numbers is None:
        raise InputError(f"{names or numbers} needs wordvecs.txt and wordvecs.vcb. {way_out}")
    with open_text(names) as text:
        # A word may be an ideographic space, so only ASCII separates the fields.
        fields = (line.replace("\t", " ").strip(" \r\n") for line in text)
        words = [line.partition(" ")[0] for line in fields if line]
    with open_text(numbers) as text:
        rows = [row for line in text if (row := line.strip(", \r\n"))]
    if not rows or len(rows) != len(words):
        raise InputError(
            f"{numbers} has {len(rows):,} vectors for the {len(words):,} words of {names.name}. "
            f"{way_out}"
        )
    try:
        vectors = np.loadtxt(rows, np.float32, comments=None, delimiter=",", ndmin=2)
        return words, np.asarray_chkfinite(vectors)
    except ValueError as error:
        raise InputError(f"{numbers} is not a table of numbers ({error}). {way_out}") from error


def to_table(words: list[str], vectors: np.ndarray) -> pa.Table:
    rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.table({"word": pa.array(words, pa.string()), "vector": rows})


def from_table(table: pa.Table) -> WordVectors:
    values = table["vector"].combine_chunks().values.to_numpy()
    return table["word"].to_pylist(), values.reshape(len(table), -1).copy()
