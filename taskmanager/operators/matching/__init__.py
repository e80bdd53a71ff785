"""MATCH_RECOGNIZE: `recognizer.py` keeps state, `search.py` and `automaton.py` find matches, `terms.py` reads them."""

from tailrace.taskmanager.operators.matching.recognizer import RecognizeMatches

__all__ = ["RecognizeMatches"]
