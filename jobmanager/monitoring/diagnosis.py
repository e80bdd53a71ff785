"""Applying the rules, and deciding when the user is told."""

from __future__ import annotations

from tailrace.common.observations import Finding, Trouble
from tailrace.jobmanager.monitoring.rules import RULES
from tailrace.jobmanager.monitoring.scene import Scene

_LASTS_MS: dict[Trouble, int] = {"bottleneck": 8_000, "slow-reader": 8_000, "hot-key": 3_000, "watermark-held": 400}
"""How long a trouble that may pass by itself must last, to count. A first batch can be slow, as kernels compile."""
_QUIET_START_MS = 5_000
"""A short job is told of its troubles once, at its end."""
_NEVER_TOLD: set[Trouble] = {"slow-reader"}
"""The terminal may be in use by that reader."""
_TOLD_AT_END: set[Trouble] = {"late-rows", "time-unit", "hot-key"}


class Diagnosis:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._since_ms: dict[tuple[Trouble, int], int] = {}
        self._told: dict[tuple[Trouble, int], Finding] = {}
        self._concluded = False

    def begin_attempt(self) -> None:
        self.findings, self._since_ms, self._concluded = [], {}, False

    def follow(self, scene: Scene) -> list[Finding]:
        """Returns the findings that are new to the user."""
        if self._concluded:
            return []
        found = _find(scene)
        self._since_ms = {key: self._since_ms.get(key, scene.age_ms) for key in found}
        lasting = {
            key: each
            for key, each in found.items()
            if scene.age_ms - self._since_ms[key] >= _LASTS_MS.get(each.kind, 0)
        }
        self.findings = list(lasting.values())
        if scene.age_ms < _QUIET_START_MS:
            return []
        new = {key: each for key, each in lasting.items() if key not in self._told and each.kind not in _NEVER_TOLD}
        self._told |= new
        return list(new.values())

    def conclude(self, scene: Scene) -> list[Finding]:
        """The same, at the end of an attempt. Late rows are told of again if there have been more."""
        if self._concluded:
            return []
        self._concluded = True
        scene.refresh()
        found = {key: each for key, each in _find(scene).items() if each.kind in _TOLD_AT_END}
        self.findings = list(found.values())
        new = {
            key: each
            for key, each in found.items()
            if key not in self._told or (each.kind == "late-rows" and each != self._told[key])
        }
        self._told |= new
        return list(new.values())


def _find(scene: Scene) -> dict[tuple[Trouble, int], Finding]:
    """Of several findings of one kind about one vertex, the first."""
    found: dict[tuple[Trouble, int], Finding] = {}
    for finding in (finding for rule in RULES for finding in rule(scene)):
        found.setdefault((finding.kind, finding.vertex), finding)
    return found
