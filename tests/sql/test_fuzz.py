"""Whatever is typed, the parser, the binder and the planner raise only tailrace's own errors.

Each seed damages one statement of a conformance case. For a long run, or to repeat one batch of seeds:

    TAILRACE_MUTANTS=100000 TAILRACE_FIRST_SEED=0 pytest tests/sql/test_fuzz.py
"""

import contextlib
import functools
import os
import re
from collections import defaultdict
from pathlib import Path
from random import Random

import pytest

from tailrace.common.errors import Script, TailraceError
from tailrace.jobmanager.sql.parser import RESERVED
from tailrace.jobmanager.sql.tokens import tokenize
from tests.conformance import check
from tests.support.planning import PlanningSession

FIRST_SEED = int(os.environ.get("TAILRACE_FIRST_SEED", "0"))
MUTANTS = int(os.environ.get("TAILRACE_MUTANTS", "500"))
BATCH = 50
EXTREMES = {
    "NUMBER": ["0", "-1", "0.5", "39", "2147483648", "9223372036854775808", "9" * 50, "1e400", "1e-400", "NULL"],
    "STRING": ["''", "' '", "'-1'", "'0'", "'%'", "'('", "'\\'", "'é'", "'9999-99-99'", f"'{'9' * 30}'", "NULL"],
    "word": ["NULL", "*", "TRUE", "`a b`", "ARRAY[1]", "ROW(1, 'a')", "MAP['a', 1]", "(SELECT 1)", "COUNT(*)", "x'00'"],
}


@functools.cache
def scripts():
    """Each case as its setup's statements and its own."""
    found = []
    for path in sorted(Path(check.__file__).parent.glob("*/*.cases")):
        setup = []
        for block in check.parse(path):
            statements = list(filter(str.strip, re.split(r";[ \t]*$", block.body, flags=re.M)))
            if block.words[0] == "setup":
                setup = [*setup, *statements]
            elif block.words[0] == "case":
                found.append((setup, statements))
    return found


def tokens_of(statement):
    """As (class, text). A word before a parenthesis is mostly a function, so that one can be swapped for another."""
    try:
        tokens = [(token.kind, token.at.text) for token in tokenize(Script("", statement))]
    except TailraceError:
        return [("word", word) for word in statement.split()]
    return [
        ("keyword" if text in RESERVED else "function" if (kind, after) == ("word", "(") else kind, text)
        for (kind, text), (_, after) in zip(tokens, [*tokens[1:], ("", "")], strict=True)
    ]


def mutated(statement, donor, random):
    """Most changes keep the statement grammatical, since the parser alone would stop the others."""
    tokens, spare = tokens_of(statement), defaultdict(list)
    for kind, text in [*tokens, *tokens, *tokens_of(donor)]:
        spare[kind].append(text)
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        at, other = random.randrange(len(tokens)), random.randrange(len(tokens))
        kind, stretch = tokens[at][0], random.choice([1, 2, 2, 4])
        match random.choice(["alike", "alike", "alike", "extreme", "extreme", "drop", "repeat", "graft"]):
            case "alike":
                tokens[at] = kind, random.choice(spare[kind])
            case "extreme" if places := [index for index, (each, _) in enumerate(tokens) if each in EXTREMES]:
                at = random.choice(places)
                tokens[at] = tokens[at][0], random.choice(EXTREMES[tokens[at][0]])
            case "drop" if len(tokens) > stretch:
                del tokens[at : at + stretch]
            case "repeat":
                tokens[at:at] = tokens[at : at + stretch]
            case "graft":
                tokens[at:at] = tokens[other : other + stretch]
    return " ".join(text for _, text in tokens)


def run_mutant(seed, folder):
    random = Random(seed)
    setup, own = random.choice(scripts())
    statements = [text.replace("${DIR}", folder).replace("${OUT}", folder) for text in [*setup, *own]]
    victim = random.randrange(len(setup) if random.random() < 0.8 else 0, len(statements))
    statements[victim] = mutated(statements[victim], random.choice(scripts())[1][-1], random)
    session = PlanningSession()
    try:
        for statement in statements:
            with contextlib.suppress(TailraceError):
                session.run(statement)
    except BaseException as error:
        error.add_note(f"Seed {seed} made this statement: {statements[victim]}")
        raise


@pytest.mark.parametrize("first", range(FIRST_SEED, FIRST_SEED + MUTANTS, BATCH))
def test_only_our_own_errors(first, tmp_path):
    for seed in range(first, first + BATCH):
        run_mutant(seed, str(tmp_path))
