from pipeline.evaluation.model_card import model_card
from pipeline.experiment.config import Config
from pipeline.storage import Location
from tests import fabricated


def test_the_card_credits_a_hub_encoder_and_names_no_local_folder(sample_dataset, tmp_path):
    def card(encoder):
        config = Config(model={"character_vectors": encoder})
        run = fabricated.start(Location(tmp_path / "work"), sample_dataset, config, 0)
        fabricated.finish(run, sample_dataset)
        return model_card(run, None, {"exact": 50, "f1": 70})

    assert "someone/encoder" in card("someone/encoder")
    assert tmp_path.name not in card(str(tmp_path))
