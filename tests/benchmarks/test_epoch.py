from benchmarks import epoch


def test_it_times_an_epoch_over_every_pair_with_an_answer(sample_dataset, sample_workspace):
    result = epoch.measure(str(sample_workspace), "quick", ["adversarial=off"])
    assert result["examples"] == sample_dataset.split("train").has_answer.sum()
    assert 0 < result["share_in_steps"] <= 1
