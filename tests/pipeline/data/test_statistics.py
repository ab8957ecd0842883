from pipeline.data.preprocess.stage import preprocess
from pipeline.data.statistics import too_small
from pipeline.experiment.presets import load_recipe
from pipeline.storage import Location


def test_the_advice_on_too_little_data_fits_the_language_and_the_model(tmp_path):
    lines = [f"Where is number {n}?,Number {n} is in Rome.,Rome" for n in range(30)]
    (file := tmp_path / "own.csv").write_text("\n".join(["question,passage,answer", *lines]))
    dataset = preprocess(Location(tmp_path / "work"), file)
    bert, plain = (load_recipe(preset).resolve().model for preset in ("bert", "english"))
    assert "model.pretrained" in too_small(dataset)
    assert "build-reader" not in too_small(dataset)
    assert too_small(dataset, [bert]) is None
    assert too_small(dataset, [bert, plain]) == too_small(dataset)
