"""A3Net against the paper's equations 1-6, written out loop by loop in NumPy."""

import numpy as np
import pytest

from tests.tiny import ALPHABET, VARIANTS, batch_of, random_pair, tiny_model


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(values):
    raised = np.exp(np.array(values) - max(values))
    return raised / raised.sum()


def weighted(weights, vectors):
    return sum(weight * vector for weight, vector in zip(weights, vectors, strict=True))


def sim_att(a, b):
    return [weighted(softmax([x @ y for y in b]), b) for x in a]


def concatenate(*sequences):
    present = [sequence for sequence in sequences if sequence is not None]
    return [np.concatenate(parts) for parts in zip(*present, strict=True)]


def bi_sru(xs, weights, name, d):
    for layer in range(2):
        prefix = f"{name}.layers.{layer}."
        w = weights[prefix + "weight"].reshape(-1, 3, 2, d)
        b, projection = weights[prefix + "bias"], weights.get(prefix + "projection")
        directions = []
        for side, order in enumerate([range(len(xs)), reversed(range(len(xs)))]):
            c, hs = np.zeros(d), [None] * len(xs)
            for t in order:
                x = xs[t]
                f = sigmoid(x @ w[:, 1, side] + b[0, side])
                r = sigmoid(x @ w[:, 2, side] + b[1, side])
                c = f * c + (1 - f) * (x @ w[:, 0, side])
                highway = (x if projection is None else x @ projection)[side * d : side * d + d]
                hs[t] = r * np.tanh(c) + (1 - r) * highway * np.sqrt(3)
            directions.append(hs)
        xs = concatenate(*directions)
    return xs


def literal_a3net(pair, weights, config):
    def embed(text):
        words = [text.string[start:end] for start, end in zip(text.starts, text.ends, strict=True)]
        table = weights["embedding.weight"]
        return [np.max([table[ALPHABET.index(c) + 1] for c in word], axis=0) for word in words]

    d, u_p, u_q = config.hidden, embed(pair.passage), embed(pair.question)
    u_hat_p = sim_att(u_p, u_q) if config.u_hat_p else None  # (1)
    v_p = bi_sru(concatenate(u_p, u_hat_p), weights, "passage_encoder", d)  # (2)
    v_q = bi_sru(u_q, weights, "question_encoder", d)
    v_hat_p1 = v_hat_p2 = None
    if config.v_hat_p2:
        w_s = weights["attention.weight"].flatten()
        s = [[w_s @ np.concatenate([p, q, p * q]) for q in v_q] for p in v_p]  # (3)
        v_hat_p1 = [weighted(softmax(row), v_q) for row in s] if config.v_hat_p1 else None
        v_hat_p2 = [weighted(softmax([max(row) for row in s]), v_p)] * len(v_p)
    h_p = bi_sru(concatenate(v_hat_p1, v_hat_p2, v_p), weights, "fusion", d)  # (4)
    h_hat_p = sim_att(h_p, h_p) if config.h_hat_p else h_p  # (5)

    w_ps, w_pe = weights["pointer.logits.weight"]
    w_pe = np.append(w_pe, weights["pointer.start_to_end"])
    p_s = softmax([w_ps @ x for x in concatenate(h_hat_p, v_hat_p1)])  # (6)
    p_e = softmax([w_pe @ x for x in concatenate(h_hat_p, v_hat_p1, p_s[:, None])])
    return p_s, p_e


@pytest.mark.parametrize(
    "variant", [name for name in VARIANTS if name.startswith(("paper", "no_"))]
)
def test_the_network_is_the_papers(variant):
    model = tiny_model(**VARIANTS[variant])
    weights = {name: x.double().numpy() for name, x in model.state_dict().items()}
    pairs = [random_pair(seed, words) for seed, words in enumerate([7, 1, 12])]
    batch = batch_of(model, pairs)
    pointers, losses = model(batch), model.loss(batch)
    for b, pair in enumerate(pairs):
        p_s, p_e = literal_a3net(pair, weights, model.config)
        own = batch.passage.rows.owner == b
        assert pointers.start[own].softmax(0).tolist() == pytest.approx(p_s, abs=1e-5)
        assert pointers.end[own].softmax(0).tolist() == pytest.approx(p_e, abs=1e-5)
        word = list(pair.passage.starts).index(pair.answers[0, 0])
        assert losses[b].item() == pytest.approx(-np.log(p_s[word] * p_e[word]), abs=1e-4)
