"""Typing statements."""

from __future__ import annotations

from collections.abc import Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer

from tailrace.cli.shell.completion import TYPE_NAMES, SqlCompleter
from tailrace.cli.shell.history import PrivateHistory
from tailrace.common.errors import Script
from tailrace.common.folders import state_folder
from tailrace.jobmanager.binder import Catalog
from tailrace.jobmanager.sql.parser import keywords
from tailrace.jobmanager.sql.splitting import split_statements
from tailrace.jobmanager.sql.tokens import skim
from tailrace.jobmanager.statements.show import built_in_functions

_WHOLE_WITHOUT_SEMICOLON = ("HELP", "QUIT", "EXIT", "CLEAR")
_STYLES = {
    **dict.fromkeys(["STRING", "BINARY", "unicode", "open"], "ansigreen"),
    **dict.fromkeys(["NUMBER", "variable"], "ansimagenta"),
    "space": "ansibrightblack",
    "mistake": "ansired",
}


def new_prompt(catalog: Catalog) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def _enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_whole(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    return PromptSession(
        [("bold", "tailrace> ")],
        prompt_continuation="       .. ",
        multiline=True,
        key_bindings=keys,
        lexer=_Highlighter(),
        completer=SqlCompleter(catalog),
        complete_while_typing=False,
        history=PrivateHistory(state_folder() / "sql-history"),
    )


def is_whole(text: str) -> bool:
    """Whether Enter runs it, rather than starting another line."""
    pieces = list(split_statements(Script("", text)))
    if not pieces:
        return True
    return pieces[-1].ended or pieces[-1].at.text.upper() in _WHOLE_WITHOUT_SEMICOLON


class _Highlighter(Lexer):
    def __init__(self) -> None:
        self._word_styles = {
            **dict.fromkeys(built_in_functions() | TYPE_NAMES, "ansicyan"),
            **dict.fromkeys(keywords(), "ansiblue bold"),
        }

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        fragments: StyleAndTextTuples = [
            (self._word_styles.get(at.text.upper(), "") if kind == "word" else _STYLES.get(kind, ""), at.text)
            for kind, at in skim(Script("", document.text))
        ]
        return list(split_lines(fragments)).__getitem__
