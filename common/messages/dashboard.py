"""Finding a job manager's dashboard."""

from __future__ import annotations

from urllib.parse import quote

from tailrace.common.messages.base import Message


class OpenDashboard(Message, frozen=True):
    """The answer is `DashboardLink` or `Rejected`."""

    config: dict[str, str] = {}  # noqa: RUF012
    """The `rest.*` options, for a job manager that does not serve its dashboard yet."""


class DashboardLink(Message, frozen=True):
    url: str
    token: str

    def signed_in(self, job: str = "") -> str:
        """Browsers send what follows the # to no server, so the token reaches no log."""
        return f"{self.url}#/{f'jobs/{job}' if job else ''}?token={quote(self.token, safe='')}"
