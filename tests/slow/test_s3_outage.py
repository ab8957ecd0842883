"""A training on S3, through an outage that outlasts the retries."""

import json

import pytest

from pipeline.storage import S3_RETRIES
from tests.commands import SMALL_FLAGS, Started
from tests.pipeline.test_storage import bucket, faulty, s3_server  # noqa: F401

pytestmark = pytest.mark.slow


def test_a_run_resumes_from_its_checkpoint(bucket, faulty, sample_workspace):  # noqa: F811
    for file in filter(lambda path: path.is_file(), sample_workspace.rglob("*")):
        (bucket / str(file.relative_to(sample_workspace))).write_bytes(file.read_bytes())
    moto, saves = faulty.moto, []

    def fail_the_second_checkpoint(environ, start_response):
        if environ["REQUEST_METHOD"] == "PUT" and "checkpoint" in environ["PATH_INFO"]:
            saves.append(environ["PATH_INFO"])
            if 2 <= len(saves) <= 2 + S3_RETRIES:
                start_response("503 Slow Down", [])
                return [b""]
        return moto(environ, start_response)

    faulty.moto = fail_the_second_checkpoint
    with Started("train", *SMALL_FLAGS, "--workspace", bucket, "--json") as command:
        status, output, errors = command.end()
    assert status == 0, errors
    assert json.loads(output)["epochs"] == 2
    assert "Restarting it from its last checkpoint" in errors
    assert len(saves) == 3 + S3_RETRIES  # the first epoch was not trained again
