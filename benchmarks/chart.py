"""Draws docs/throughput.svg from the first table of docs/performance.md."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
LEFT, WIDTH, ROW = 190, 440, 30


def main() -> None:
    table = re.search(r"\| System \|.*?\n\n", (DOCS / "performance.md").read_text(), re.DOTALL)[0]
    rows = re.findall(r"^\| (.*?) \| .*? \| ([\d,]+) \|", table, re.MULTILINE)
    rates = {name: int(rate.replace(",", "")) for name, rate in rows}
    height = ROW * len(rates) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 730 {height}" width="730" '
        'font-family="sans-serif" font-size="14" fill="#1f2433">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="24" font-weight="bold">Events a second, end to end</text>',
    ]
    for index, name in enumerate(sorted(rates, key=rates.get, reverse=True)):
        top, length = 40 + ROW * index, max(1, round(WIDTH * rates[name] / max(rates.values())))
        colour = "#4f46e5" if name == "bayestream" else "#b6bacb"
        parts += [
            f'<text x="{LEFT - 10}" y="{top + 15}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LEFT}" y="{top}" width="{length}" height="20" fill="{colour}"/>',
            f'<text x="{LEFT + length + 8}" y="{top + 15}">{rates[name]:,}</text>',
        ]
    (DOCS / "throughput.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
