"""The word vectors in a release's `embedding/` folder."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from a3net.errors import InputError
from pipeline.readers import DataFile, open_text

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
        fields = (line.rstrip("\r\n").replace("\t", " ") for line in text)
        words = [line.partition(" ")[0] for line in fields if line]
    with open_text(numbers) as text:
        try:
            vectors = np.loadtxt((line.strip(", \r\n") for line in text), np.float32, None, ",")
        except ValueError as error:
            raise InputError(f"{numbers} is not a table of numbers: {error} {way_out}") from error
    if vectors.ndim != 2 or len(vectors) != len(words) or not np.isfinite(vectors).all():
        raise InputError(
            f"{numbers} should hold one finite vector for each of the {len(words):,} words of "
            f"{names.name}, and has {len(vectors):,} rows. {way_out}"
        )
    return words, vectors


def to_table(words: list[str], vectors: np.ndarray) -> pa.Table:
    rows = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    return pa.table({"word": pa.array(words, pa.string()), "vector": rows})


def from_table(table: pa.Table) -> WordVectors:
    values = table["vector"].combine_chunks().values.to_numpy()
    return table["word"].to_pylist(), values.reshape(len(table), -1).copy()
