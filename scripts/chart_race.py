"""Draw the result of the race as an SVG chart.

race.py ZOO --tensorflow ... --onnxruntime ... --runnel ... --json | python scripts/chart_race.py > docs/performance.svg
"""

import json
import sys

ENGINES = {
    "runnel": ("Runnel", "#1f7a5a"),
    "onnxruntime": ("ONNX Runtime", "#7f9cc0"),
    "tensorflow": ("libtensorflow", "#c9ccd1"),
}
WIDTH, LEFT, TOP, BAR, GAP = 720, 130, 64, 13, 14
LONGEST = WIDTH - LEFT - 80

Race = dict[str, dict[str, dict[str, float]]]


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{content}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR - 2}" fill="{colour}"/>'


def duration(milliseconds: float) -> str:
    return f"{milliseconds:.3g} ms" if milliseconds >= 0.1 else f"{1000 * milliseconds:.3g} µs"


def chart(race: Race) -> str:
    parts = [text(16, 24, "Time of one run on two threads; shorter is faster. Each model has its own scale.")]
    for i, (name, colour) in enumerate(ENGINES.values()):
        parts += [box(LEFT + 130 * i, 37, BAR, colour), text(LEFT + 130 * i + BAR + 5, 47, name)]
    y = TOP
    for model, row in race.items():
        slowest = max(figures["median_ms"] for figures in row.values())
        parts.append(text(LEFT - 10, y + 2 * BAR - 3, model, "end"))
        for engine, (_, colour) in ENGINES.items():
            time = row[engine]["median_ms"]
            width = LONGEST * time / slowest
            parts += [box(LEFT, y, width, colour), text(LEFT + width + 5, y + BAR - 3, duration(time))]
            y += BAR
        y += GAP
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" width="{WIDTH}" {font}>'
    return "\n".join([head, f'<rect width="{WIDTH}" height="{y}" fill="#fff"/>', *parts, "</svg>"])


if __name__ == "__main__":
    print(chart(json.load(sys.stdin)))
