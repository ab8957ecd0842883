"""A3Net's forward pass in NumPy, so that reading needs no torch and compiles nothing.

It mirrors `a3net.py`, under the same names, and `test_a3net_numpy.py` holds the two together.
See `nn/packing.py` for the legend of shapes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from a3net.inference.decoding import best_spans
from a3net.inference.model import Around, Calibration, Decoded
from a3net.models.character_inputs import FeatureInputs
from a3net.nn.encoded import Encoded, EncodedSide
from a3net.text.characters import ramps
from a3net.text.features import feature_width
from a3net.text.pairs import Pair

Array = np.ndarray

_HIGHWAY_SCALE = math.sqrt(3)
_CHARACTER_COMPONENTS, _WORD_COMPONENTS = 256, 128
_SHARPNESS = 10.0


class Rows:
    """Says which rows of an [N, ...] array belong to which sequence."""

    def __init__(self, counts: Array) -> None:
        self.counts, self.firsts = counts, np.cumsum(counts) - counts
        self.owner = np.repeat(np.arange(len(counts)), counts)
        self.slices = list(map(slice, self.firsts.tolist(), (self.firsts + counts).tolist()))

    def sum(self, x: Array) -> Array:
        return np.stack([x[own].sum(0) for own in self.slices])

    def max(self, x: Array) -> Array:
        return np.stack([x[own].max(0) for own in self.slices])

    def softmax(self, scores: Array) -> Array:
        shares = np.exp(scores - np.maximum.reduceat(scores, self.firsts)[self.owner])
        return shares / np.add.reduceat(shares, self.firsts)[self.owner]

    def pool(self, x: Array, scores: Array) -> Array:
        """Each sequence's mean of `x`, weighted by the softmax of `scores`."""
        shares = self.softmax(scores)
        return np.stack([shares[own] @ x[own] for own in self.slices])

    @cached_property
    def reading_order(self) -> tuple[Array, Array]:
        """Indices from [N × 2 directions] to [T, B × 2], where the second direction runs backwards
        and padding follows the real rows; and indices back."""
        steps = np.minimum(np.arange(self.counts.max())[:, None], self.counts - 1)
        lasts = self.firsts + self.counts - 1
        there = np.stack([2 * (self.firsts + steps), 2 * (lasts - steps) + 1], axis=2)
        places = ramps(self.counts)
        steps = np.stack([places, self.counts[self.owner] - 1 - places], axis=1)
        back = 2 * (steps * len(self.counts) + self.owner[:, None]) + [0, 1]
        return there.reshape(len(there), -1), back


class Pointers(NamedTuple):
    start: Array  # [N] logits
    end: Array  # [N] logits
    inside: Array | None  # [N] what a token adds to the logit of any span that holds it
    presence: Array | None  # [B] the logit of "this passage holds the answer"


class NumpyA3Net:
    """A `ReadingModel`. `weights` has the names and shapes of `A3Net.state_dict()`."""

    def __init__(self, inputs: FeatureInputs, weights: Mapping[str, Array]) -> None:
        self.inputs, self.config = inputs, inputs.config
        self.calibration: Calibration | None = None
        self.threshold = 0.5
        found, wanted = {(n, w.shape) for n, w in weights.items()}, set(_shapes(inputs))
        if found != wanted:
            raise ValueError(f"the settings do not fit the weight {min(found ^ wanted)[0]}")
        self._weights = weights

    def decode_pairs(
        self, pairs: Sequence[Pair], identities: Array, count: int, around: Around
    ) -> list[Decoded]:
        batch = self.inputs.encode(pairs)
        with around(batch):
            start, end, inside, presence = self.forward(batch)
        rows = Rows(batch.passage.counts)
        bounds = np.stack([batch.starts, batch.ends], axis=1) - batch.origins[rows.owner, None]
        limits = int(self.config.longest_answer), count, self.config.decoding == "sum"
        decoded = []
        for b, own in enumerate(rows.slices):
            own_inside = None if inside is None else inside[own]
            log_start, log_end, log_total = _normalised(start[own], end[own], own_inside)
            spans = best_spans(log_start, log_end, bounds[own], *limits)
            decoded.append(Decoded(spans, float(log_total if presence is None else presence[b])))
        return decoded

    def forward(self, batch: Encoded) -> Pointers:
        config, passage, question = self.config, batch.passage, batch.question
        p, q = Rows(passage.counts), Rows(question.counts)

        # Embedding layer.
        u_p, u_q = self._embed(passage), self._embed(question)
        u_hat_p = _attend(u_p, u_q, p, q)[0] if config.u_hat_p else None  # (1)

        # Representation layer.
        f_p, f_q = self._describe(passage, question, p, q), self._describe(question, passage, q, p)
        layers = config.encoder_layers
        v_p = self._bi_sru("passage_encoder", layers, _join(u_p, u_hat_p, *f_p), p)  # (2)
        v_q = self._bi_sru("question_encoder", layers, _join(u_q, *f_q), q)
        merges = config.v_hat_p1 or config.v_hat_p2
        merged = self._attention(v_p, v_q, p, q) if merges else (None, None)  # (3)
        v_hat_p1 = merged[0] if config.v_hat_p1 else None
        v_hat_p2 = merged[1] if config.v_hat_p2 else None
        gated = v_p * self._gate(v_q, q)[p.owner] if config.question_gate else None

        # Understanding layer.
        v_hat_p = _join(v_hat_p1, v_hat_p2, v_p, gated)  # (4)
        h_p = self._bi_sru("fusion", config.fusion_layers, v_hat_p, p)
        h_hat_p = _attend(h_p, h_p, p, p)[0] if config.h_hat_p else None  # (5)

        # Pointer layer.
        reads_h = config.pointer_reads_h or not config.h_hat_p
        return self._pointer(_join(h_hat_p, h_p if reads_h else None, v_hat_p1), p)  # (6)

    def _linear(self, name: str, x: Array) -> Array:
        y = x @ self._weights[f"{name}.weight"].T
        return y if (bias := self._weights.get(f"{name}.bias")) is None else y + bias

    def _embed(self, side: EncodedSide) -> Array:
        symbols, places = np.unique(side.symbols, return_inverse=True)
        w = self._weights["embedding.weight"][symbols]
        if self.config.character_vectors:
            w += self._linear("vectors.projection", self._weights["vectors.table.weight"][symbols])
        if (sizes := side.token_sizes) is None:
            return w[places]
        return np.maximum.reduceat(w[places], np.cumsum(sizes) - sizes)

    def _describe(
        self, own: EncodedSide, other: EncodedSide, rows: Rows, other_rows: Rows
    ) -> Iterator[Array]:
        if own.features is not None:
            yield self._linear("features", own.features.astype(np.float32, copy=False))
        if self.config.word_vectors:
            table = self._weights["word_vectors.table"]
            a, b = (_unit(table[side.vector_ids].astype(np.float32)) for side in (own, other))
            attended, nearest = _attend(_SHARPNESS * a, b, rows, other_rows)
            topic = _unit(other_rows.sum(b))[rows.owner]
            cosines = [
                nearest / _SHARPNESS,
                np.vecdot(a, attended),
                np.vecdot(a, topic),
            ]
            meaning = self._linear("word_vectors.projection", a) * _WORD_COMPONENTS**0.5
            yield meaning + self._linear("word_vectors.nearness", 2 * np.stack(cosines, axis=1))

    def _bi_sru(self, name: str, layers: int, x: Array, rows: Rows) -> Array:
        for layer in (f"{name}.layers.{number}" for number in range(layers)):
            projection = self._weights.get(f"{layer}.projection")
            highway = x if projection is None else x @ projection
            u = [x @ part for part in np.hsplit(self._weights[f"{layer}.weight"], 3)]
            x = _sru(u, highway, self._weights[f"{layer}.bias"], rows)
        return x

    def _attention(self, v_p: Array, v_q: Array, p: Rows, q: Rows) -> tuple[Array, Array]:
        w_p, w_q, w_pq = self._weights["attention.weight"]
        question_merged, top = _attend(w_q + w_pq * v_p, v_q, p, q)
        return question_merged, p.pool(v_p, v_p @ w_p + top)[p.owner]

    def _gate(self, v_q: Array, q: Rows) -> Array:
        return self._linear("gate.summary", q.pool(v_q, self._linear("gate.salience", v_q)[:, 0]))

    def _pointer(self, x: Array, rows: Rows) -> Pointers:
        start, end = self._linear("pointer.logits", x).T
        end = end + self._weights["pointer.start_to_end"] * rows.softmax(start)
        inside = self._linear("pointer.inside", x)[:, 0] if self.config.whole_spans else None
        if not self.config.no_answer:
            return Pointers(start, end, inside, None)
        summary = _join(rows.pool(x, start), rows.max(x))
        return Pointers(start, end, inside, self._linear("pointer.presence", summary)[:, 0])


def _sru(u: list[Array], highway: Array, bias: Array, rows: Rows) -> Array:
    """[N, 2d] h, from the candidate, forget gate and reset gate in `u`, which it overwrites."""
    added, forget, reset = u
    for gate, own_bias in zip((forget, reset), bias, strict=True):
        gate += own_bias.ravel()
        _sigmoid_in_place(gate)
    added -= forget * added

    (there, back), d = rows.reading_order, bias.shape[2]
    c, kept = (x.reshape(-1, d).take(there, axis=0) for x in (added, forget))
    for before, state, keep in zip(c, c[1:], kept[1:], strict=False):
        keep *= before
        state += keep
    h = c.reshape(-1, d).take(back, axis=0).reshape(added.shape)

    highway = highway * _HIGHWAY_SCALE
    np.tanh(h, out=h)
    h -= highway
    h *= reset
    h += highway
    return h


def _sigmoid_in_place(x: Array) -> None:
    with np.errstate(over="ignore"):
        np.exp(np.negative(x, out=x), out=x)
    x += 1
    np.divide(1, x, out=x)


def _attend(a: Array, b: Array, a_rows: Rows, b_rows: Rows) -> tuple[Array, Array]:
    """For each row of `a`: its example's rows of `b`, averaged under the softmax of their inner
    products with it; and the largest of those products."""
    attended, largest = np.empty_like(a), np.empty(len(a), a.dtype)
    for own, others in zip(a_rows.slices, b_rows.slices, strict=True):
        scores = b[others] @ a[own].T
        scores -= scores.max(0, out=largest[own])
        # Under e⁻⁶⁰ a weight counts for nothing, and subnormal numbers are slow.
        shares = np.exp(np.maximum(scores, -60, out=scores), out=scores)
        shares /= shares.sum(0)
        np.matmul(shares.T, b[others], out=attended[own])
    return attended, largest


def _normalised(start: Array, end: Array, inside: Array | None) -> tuple[Array, Array, Array]:
    """For one passage, what `pointer._normalised` gives for a batch."""
    if inside is None:
        starts, ends = np.logaddexp.reduce(start), np.logaddexp.reduce(end)
        return start - starts, end - ends, starts + ends
    running = inside.cumsum(dtype=np.float64)
    start, end = start - (running - inside), end + running
    total = np.logaddexp.reduce(np.logaddexp.accumulate(start) + end)
    return start.astype(np.float32), (end - total).astype(np.float32), total


def _unit(x: Array) -> Array:
    return x / np.maximum(np.sqrt(np.vecdot(x, x)), 1e-12)[:, None]


def _join(*parts: Array | None) -> Array:
    return np.concatenate([part for part in parts if part is not None], axis=1)


def _shapes(inputs: FeatureInputs) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The weights that the settings call for."""
    config, symbols = inputs.config, len(inputs.vocabulary)
    e, d = config.embedding, config.hidden
    token = e * (1 + bool(config.features) + bool(config.word_vectors))
    merges = config.v_hat_p1 + config.v_hat_p2
    evidence = 2 * d * (1 + config.v_hat_p1 + (config.h_hat_p and config.pointer_reads_h))
    for name, layers, first in [
        ("passage_encoder", config.encoder_layers, token + e * config.u_hat_p),
        ("question_encoder", config.encoder_layers, token),
        ("fusion", config.fusion_layers, 2 * d * (1 + merges + config.question_gate)),
    ]:
        for number, width in enumerate([first] + [2 * d] * (layers - 1)):
            yield f"{name}.layers.{number}.weight", (width, 6 * d)
            yield f"{name}.layers.{number}.bias", (2, 2, d)
            if width != 2 * d:
                yield f"{name}.layers.{number}.projection", (width, 2 * d)
    parts: list[tuple[object, str, tuple[int, ...]]] = [
        (True, "embedding.weight", (symbols, e)),
        (config.features, "features.weight", (e, feature_width(config.features))),
        (config.features, "features.bias", (e,)),
        (config.character_vectors, "vectors.table.weight", (symbols, _CHARACTER_COMPONENTS)),
        (config.character_vectors, "vectors.projection.weight", (e, _CHARACTER_COMPONENTS)),
        (config.word_vectors, "word_vectors.table", (len(inputs.vector_words), _WORD_COMPONENTS)),
        (config.word_vectors, "word_vectors.projection.weight", (e, _WORD_COMPONENTS)),
        (config.word_vectors, "word_vectors.nearness.weight", (e, 3)),
        (merges, "attention.weight", (3, 2 * d)),
        (config.question_gate, "gate.salience.weight", (1, 2 * d)),
        (config.question_gate, "gate.summary.weight", (2 * d, 2 * d)),
        (config.question_gate, "gate.summary.bias", (2 * d,)),
        (True, "pointer.logits.weight", (2, evidence)),
        (True, "pointer.start_to_end", ()),
        (config.whole_spans, "pointer.inside.weight", (1, evidence)),
        (config.whole_spans, "pointer.inside.bias", (1,)),
        (config.no_answer, "pointer.presence.weight", (1, 2 * evidence)),
        (config.no_answer, "pointer.presence.bias", (1,)),
    ]
    yield from ((name, shape) for is_there, name, shape in parts if is_there)
