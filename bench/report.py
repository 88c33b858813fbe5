"""Turns measurements into Markdown tables and a chart."""
import math
import statistics
from xml.sax.saxutils import escape

from engines import CITUS, CITUS_FEW_SHARDS, COLOCATE, PLAIN
from workloads import ASSORTED, MAIN, WAREHOUSE, Throughput, Timed

# Measurements map each workload to {engine name: figure}. The figure is None where the engine failed.


def speedup(workload, figures: dict, peer: str) -> float | None:
    """How many times faster colocate is than `peer`."""
    ours, theirs = figures.get(COLOCATE), figures.get(peer)
    if not ours or not theirs:
        return None
    return ours / theirs if isinstance(workload, Throughput) else theirs / ours


def mean_speedup(measurements: dict, peer: str) -> tuple[float | None, int]:
    ratios = list(filter(None, (speedup(workload, figures, peer) for workload, figures in measurements.items())))
    return statistics.geometric_mean(ratios) if ratios else None, len(ratios)


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}x"


def figure_text(figures: dict, engine: str) -> str:
    if engine not in figures:
        return ""
    return "fails" if figures[engine] is None else f"{figures[engine]:,.{1 if figures[engine] < 100 else 0}f}"


def table(heading: str, measurements: dict, with_mean: bool = False) -> str:
    engines = [engine for engine in (PLAIN, CITUS, CITUS_FEW_SHARDS, COLOCATE)
               if any(engine in figures for figures in measurements.values())]
    peers = [engine for engine in engines if engine != COLOCATE] if COLOCATE in engines else []
    rows = [[heading, *engines, *(f"Against {peer.replace('One', 'one')}" for peer in peers)],
            ["---", *["--:"] * (len(engines) + len(peers))]]
    for workload, figures in measurements.items():
        rows.append([workload.title, *(figure_text(figures, engine) for engine in engines),
                     *(ratio_text(speedup(workload, figures, peer)) for peer in peers)])
    if with_mean and peers:
        means = [mean_speedup(measurements, peer) for peer in peers]
        rows.append(["Geometric mean", *[""] * len(engines), *(f"{ratio_text(mean)} over {n}" for mean, n in means)])
    return "".join("| " + " | ".join(row) + " |\n" for row in rows)


def among(measurements: dict, workloads: list, kind=object) -> dict:
    return {w: figures for w, figures in measurements.items() if w in workloads and isinstance(w, kind)}


def tables(measurements: dict) -> str:
    sections = [("Transactions a second", MAIN, Throughput), ("Milliseconds", MAIN, Timed),
                ("Other keys, rows and clients, transactions a second", ASSORTED, Throughput),
                ("Other statements, milliseconds", ASSORTED, Timed),
                ("TPC-H-shaped queries, milliseconds", WAREHOUSE, Timed)]
    return "\n".join(table(heading, section, workloads is WAREHOUSE) for heading, workloads, kind in sections
                     if (section := among(measurements, workloads, kind)))


def chart(measurements: dict, peer: str) -> str:
    """One bar for each workload, on a logarithmic scale that starts at the peer's speed."""
    bars = [(workload.title, speedup(workload, figures, peer))
            for workload, figures in among(measurements, MAIN).items()]
    mean, count = mean_speedup(among(measurements, WAREHOUSE), peer)
    bars = [bar for bar in [*bars, (f"{count} TPC-H-shaped queries, geometric mean", mean)] if bar[1]]
    exponents = [0, 1, *(math.log2(ratio) for _, ratio in bars)]
    low, high = math.floor(min(exponents)), math.ceil(max(exponents))
    left, width, top, step = 300, 400, 62, 22
    bottom = top + step * len(bars)

    def x(ratio: float) -> float:
        return round(left + width * (math.log2(ratio) - low) / (high - low), 1)

    shapes = ['<rect width="100%" height="100%" fill="#fff"/>',
              f'<text x="16" y="26" font-size="15" font-weight="bold">Speed of colocate against {escape(peer)}</text>']
    for tick in (2.0 ** exponent for exponent in range(low, high + 1, 1 + (high - low) // 10)):
        shapes.append(f'<path d="M{x(tick)} {top - 4}V{bottom}" stroke="#ddd"/>'
                      f'<text x="{x(tick)}" y="{top - 10}" text-anchor="middle" fill="#666">{tick:g}x</text>')
    for n, (title, ratio) in enumerate(bars):
        y, (start, end) = top + step * n, sorted((x(1), x(ratio)))
        shapes.append(f'<text x="{left - 10}" y="{y + 14}" text-anchor="end">{escape(title)}</text>'
                      f'<rect x="{start}" y="{y + 2}" width="{max(end - start, 1):.1f}" height="16" '
                      f'fill="{"#336791" if ratio >= 1 else "#c8553d"}"/>'
                      f'<text x="{end + 5:.1f}" y="{y + 14}">{ratio_text(ratio)}</text>')
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{bottom + 14}" '
                      'font-family="sans-serif" font-size="12" fill="#222">', *shapes, "</svg>\n"])
