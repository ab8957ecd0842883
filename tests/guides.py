"""The code in docs/guides, for tests to run."""

import re
import shlex
from pathlib import Path


def blocks(guide, language):
    text = (Path(__file__).parents[1] / "docs/guides" / f"{guide}.md").read_text("utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def commands(guide):
    """The words of each command, without the program's name."""
    lines = "".join(blocks(guide, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines]
