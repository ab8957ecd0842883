from benchmarks import methods
from pipeline.data.synthetic.sample import write_sample


def test_it_gives_each_methods_cost_beside_its_passes(tmp_path):
    write_sample(tmp_path / "sample", questions=10)
    result = methods.measure(tmp_path / "sample", rounds=1, batch_size=2)
    passes = {kind: row["passes"] for kind, row in result["methods"].items()}
    two = dict.fromkeys(["gradient", "noise", "fgm", "rdrop", "awp"], 2)
    assert passes == two | {"pgd": 4, "freelb": 3, "vat": 3}
    assert f"| pgd | 4 | {result['methods']['pgd']['cost']:.2f} |" in methods.table(result)
