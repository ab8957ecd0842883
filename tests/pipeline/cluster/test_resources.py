import pytest
from hypothesis import given
from hypothesis import strategies as st

from a3net.errors import InputError
from pipeline.cluster.nodes import Node, startable
from pipeline.cluster.resources import Placement, fit, plan

HEAD, GPU = Node(16, 0), Node(4, 1)


@pytest.mark.parametrize(
    ("nodes", "request_", "expected"),
    [
        ([Node(8, 0)], ("auto", 1), Placement("cpu", 8, 0, 1)),
        ([Node(8, 0)], ("cpu", 3), Placement("cpu", 2, 0, 1)),
        ([Node(8, 0)], ("auto", 1, 20), Placement("cpu", 1, 0, 8)),
        ([Node(2, 0)], ("auto", 2, 20), Placement("cpu", 1, 0, 1)),
        ([Node(0, 0), Node(2, 0), Node(2, 0)], ("auto", 3), Placement("cpu", 1, 0, 1)),
        ([HEAD, GPU, GPU], ("auto", 1, 20), Placement("cuda", 4, 1, 2)),
        ([HEAD, GPU, GPU, GPU], ("auto", 2, 20), Placement("cuda", 4, 1, 1)),
        ([HEAD, GPU, GPU], ("cuda", 1, 20, 3), Placement("cuda", 1, 0.3333, 6)),
        ([HEAD, GPU], ("cuda", 1, 20, 8), Placement("cuda", 1, 0.125, 4)),
    ],
)
def test_placements(nodes, request_, expected):
    assert fit(nodes, *request_) == expected


@pytest.mark.parametrize(
    ("nodes", "request_", "reason"),
    [
        ([Node(2, 0)], ("auto", 3), "needs a core for each.*has 2.*--workers 2 or fewer"),
        ([Node(0, 0)], ("auto", 1), "has none.*Add a node"),
        ([HEAD], ("cuda", 1), "needs a GPU.*--device cpu"),
        ([HEAD, GPU, GPU], ("auto", 3), "needs a GPU and a core for each.*has 2"),
        ([GPU, GPU], ("cuda", 2, 4, 2), "cannot share a GPU"),
        ([GPU], ("cdua", 1), "Did you mean 'cuda'"),
    ],
)
def test_impossible_requests_say_why(nodes, request_, reason):
    with pytest.raises(InputError, match=reason):
        fit(nodes, *request_)


@given(
    st.lists(st.builds(Node, st.integers(0, 9), st.integers(0, 3)), min_size=1, max_size=4),
    st.sampled_from(["auto", "cpu"]),
    st.integers(1, 3),
    st.integers(1, 30),
    st.integers(1, 7),
)
def test_every_worker_of_every_concurrent_trial_has_room(nodes, device, workers, trials, sharing):
    try:
        placement = fit(nodes, device, workers, trials, sharing if workers == 1 else 1)
    except InputError:
        assert sum(min(node.cpus, node.gpus) for node in nodes) < workers
        return
    seated = 0
    for node in nodes:
        cores, gpus = node.cpus, [1.0] * node.gpus
        while cores >= placement.cpus and max(gpus, default=0) >= placement.gpus - 1e-9:
            cores -= placement.cpus
            gpus = [*sorted(gpus)[:-1], max(gpus) - placement.gpus] if gpus else []
            seated += 1
    assert seated >= placement.concurrent * workers >= workers


def test_the_autoscaler_adds_only_what_its_limits_leave():
    config = {
        "max_workers": 4,
        "head_node_type": "head",
        "available_node_types": {
            "head": {"resources": {"CPU": 16}},
            "cpu": {"resources": {"CPU": 8}, "max_workers": 9},
            "gpu": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 3},
        },
    }
    assert startable(config, [GPU]) == [Node(4, 1, False), Node(4, 1, False), Node(8, 0, False)]
    assert startable(config, [Node(8, 0)] * 4) == []


def test_apple_silicon_trains_on_its_cores_without_a_warning(monkeypatch, capsys):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    monkeypatch.setenv("A3NET_PRIVATE_RAY", "folder")
    chip = {"CPU": 8, "GPU": 1, "node:__internal_head__": 1}
    monkeypatch.setattr("ray.nodes", lambda: [{"Alive": True, "Resources": chip}])
    assert plan("auto", 1) == Placement("cpu", 8, 0, 1)
    assert not capsys.readouterr().err
