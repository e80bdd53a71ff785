"""A bar chart, as SVG."""

from collections.abc import Mapping
from statistics import geometric_mean

_WIDTH, _LEFT, _TOP, _ROW = 720, 48, 44, 19


def bars(ratios: Mapping[str, float]) -> str:
    scale, height = (_WIDTH - _LEFT - 48) / max(ratios.values()), _TOP + _ROW * len(ratios) + 12
    mean = geometric_mean(ratios.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" style="font: 12px sans-serif">',
        f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
        f'<text x="{_LEFT}" y="24" font-size="15">Times as fast as Flink 2.3. The geometric mean is {mean:.1f}.</text>',
        f'<path d="M{_LEFT + mean * scale:.0f} {_TOP - 8}V{height - 8}" stroke="#bbb" stroke-dasharray="3"/>',
    ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top = _TOP + _ROW * row
        parts += [
            f'<text x="{_LEFT - 8}" y="{top + 11}" text-anchor="end">{name}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{ratio * scale:.0f}" height="{_ROW - 5}" fill="#2a7f9e"/>',
            f'<text x="{_LEFT + ratio * scale + 6:.0f}" y="{top + 11}">{ratio:.1f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])
