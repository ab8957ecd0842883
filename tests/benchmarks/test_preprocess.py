from benchmarks.preprocess import replicate
from pipeline.data.synthetic.sample import write_sample
from pipeline.ingest import read_questions


def test_both_contenders_get_the_same_text_in_webqas_proportions(tmp_path):
    write_sample(tmp_path / "mini", questions=20)
    texts = replicate(tmp_path / "mini", tmp_path / "large", scale=0.002)
    files = {path.name: list(read_questions(path)) for path in (tmp_path / "large").iterdir()}
    assert len(files["me_train.json"]) == 72
    assert sum(len(question.passages) for question in files["me_train.json"]) == 900
    questions = [question for file in files.values() for question in file]
    written = [each.text for question in questions for each in (question, *question.passages)]
    assert sorted(texts) == sorted(written)
