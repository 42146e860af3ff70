"""The README's chart of parse speeds, as SVG."""

from html import escape

WIDTH, LABELS, ROW, TOP = 760, 215, 32, 44
SERIES = (("hlofast", "#1f6feb"), ("jaxlib", "#bf8700"))


def bar_chart(speeds):
    """A pair of bars for each name in `speeds`, which maps it to MB/s for each of SERIES."""
    scale = (WIDTH - LABELS - 60) / max(pair[0] for pair in speeds.values())
    height = TOP + ROW * len(speeds) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#24292f">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        '<text x="12" y="24" font-size="14" font-weight="bold">Parse speed on one core, MB/s</text>',
    ]
    for position, (name, colour) in enumerate(SERIES):
        x = WIDTH - 180 + 85 * position
        parts.append(f'<rect x="{x}" y="14" width="12" height="12" fill="{colour}"/>')
        parts.append(f'<text x="{x + 17}" y="24">{name}</text>')
    for row, (name, pair) in enumerate(speeds.items()):
        top = TOP + ROW * row
        parts.append(f'<text x="{LABELS - 8}" y="{top + 17}" text-anchor="end">{escape(name)}</text>')
        for position, (speed, (_, colour)) in enumerate(zip(pair, SERIES, strict=True)):
            y, length = top + 13 * position, speed * scale
            parts.append(f'<rect x="{LABELS}" y="{y}" width="{length:.0f}" height="12" fill="{colour}"/>')
            parts.append(f'<text x="{LABELS + length + 5:.0f}" y="{y + 10}">{speed:.0f}</text>')
    return "\n".join([*parts, "</svg>\n"])
