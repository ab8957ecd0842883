"""WebQA's Strict and Fuzzy scores, with the official scorer's verdicts, and character F1."""

from a3net.scoring.counting import question_gold, score, vote
from a3net.scoring.lexicon import Lexicon
from a3net.scoring.matching import Verdict, judge, normalise, verdict

__all__ = ["Lexicon", "Verdict", "judge", "normalise", "question_gold", "score", "verdict", "vote"]
