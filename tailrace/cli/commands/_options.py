"""Options that several commands share."""

from __future__ import annotations

import click


def _settings(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair:
            raise click.BadParameter(f"'{pair}' is not of the form key=value.")
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in pairs)}


FOLDER = click.Path(file_okay=False, resolve_path=True)
output_option = click.option(
    "--output",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How results are shown.",
)


settings_option = click.option(
    "-D", "settings", metavar="KEY=VALUE", multiple=True, callback=_settings, help="Set an option, as SET does."
)
