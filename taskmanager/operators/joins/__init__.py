"""The operators that join two inputs.

Each keeps one key index, with a list of rows for each input under every key. A batch from one input is paired with the
lists of the other as row numbers; only the columns that the condition reads are gathered to test a pair, and the rest
once, for the pairs that are emitted.
"""

from tailrace.taskmanager.operators.joins import interval, lookup, regular, temporal, window

__all__ = ["interval", "lookup", "regular", "temporal", "window"]
