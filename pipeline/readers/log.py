"""An account of everything in a file that was not taken as it stood."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class ReadLog:
    """Filled in while a file is read; complete once its last question has been yielded."""

    layout: str = ""
    # Passages left out, by reason.
    skipped: Counter[str] = field(default_factory=Counter)
    # Wrong `answer_start` offsets that were found again from the answer's text.
    mended: int = 0

    def warnings(self) -> list[str]:
        """What the user should hear about the file, a message each."""
        return []

    def to_json(self) -> dict[str, object]:
        return {"layout": self.layout, "skipped": dict(self.skipped), "mended": self.mended}
