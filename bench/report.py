"""The measurements of one run, as Markdown tables."""

from collections import defaultdict
from statistics import geometric_mean

from bench.targets import AGAINST_CLASSIC, AGAINST_FASTEST

TITLES = {
    "sparse": "Sparse models",
    "point": "A start in one state (outside the means)",
    "dense": "Dense models",
    "stocks": "Savings and stocks",
    "other": "Other work",
}
# A column shows the fastest of a peer's forms.
COLUMNS = {
    "fastil": "fastil",
    "scipy_csr": "SciPy CSR",
    "scipy_dia": "SciPy DIA",
    "numpy": "NumPy",
    "whole": "a loop",
    "parts": "a loop in two parts",
    "jax": "JAX",
    "quantecon": "QuantEcon",
    "storm": "Storm",
    "plain": "no certificate",
}


def digits(number):
    """Three significant digits, and never an exponent."""
    return f"{float(f'{number:.3g}'):,f}".rstrip("0").rstrip(".")


def milliseconds(seconds):
    return digits(1000 * seconds)


def _verdict(is_met):
    return "met" if is_met else "**missed**"


def _table(title, lines):
    names = list(dict.fromkeys(name for line in lines for name in line))
    names = [name for name in names if any(line.get(name) for line in lines)]
    cells = [names, ["---"] * len(names), *([line.get(n, "") for n in names] for line in lines)]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(row)} |" for row in cells)


def against(ratio, factor):
    """A ratio beside the least that it should be."""
    return "" if ratio is None else f"{digits(ratio)}× (≥ {factor:g}) {_verdict(ratio >= factor)}"


def within(number, limit):
    """A number beside the most that it should be, if there is a most."""
    return digits(number) + (f" (≤ {limit:g}) {_verdict(number <= limit)}" if limit else "")


class Report:
    def __init__(self):
        self.times = defaultdict(dict)
        self.figures = defaultdict(list)

    def add_time(self, row, contender, seconds):
        self.times[row][contender] = seconds

    def add_figure(self, title, *parts):
        """Add a line, given as dicts from column name to text, to a table that has no peers."""
        self.figures[title].append({name: cell for part in parts for name, cell in part.items()})

    def ratio(self, row, target):
        """The best peer's time over fastil's, or None unless all that the target names ran."""
        times, peers = self.times[row], [peer for peer in row.peers if target.covers(peer)]
        if not {"fastil", *peers} <= times.keys():
            return None
        return min(times[peer] for peer in peers) / times["fastil"]

    def rows(self, table):
        return [row for row in self.times if row.table == table]

    def _line(self, row):
        line = {"model": row.model, "work": row.work, "case": row.case.replace("_", " ")}
        for key, column in COLUMNS.items():
            times = [time for name, time in self.times[row].items() if name.startswith(key)]
            line[column] = milliseconds(min(times)) if times else ""
        cells = {t.label: against(self.ratio(row, t), t.factor) for t in row.targets}
        if row.table != "other":
            return line | {f"against {label}": cell for label, cell in cells.items()}
        return line | {"against": "; ".join(f"{k}: {cell}" for k, cell in cells.items() if cell)}

    def _means(self):
        rows = self.rows("sparse")
        groups = [
            (work, [row for row in rows if row.work == work], 0, factors)
            for work, factors in AGAINST_FASTEST.items()
        ]
        for work, group, target, factors in [*groups, ("all", rows, 1, AGAINST_CLASSIC)]:
            if ratios := list(filter(None, (self.ratio(r, r.targets[target]) for r in group))):
                met = sum(ratio >= factors.every_row for ratio in ratios)
                yield {
                    "work": work,
                    "against": group[0].targets[target].label,
                    "rows met": f"{met} of {len(ratios)}",
                    "worst row": against(min(ratios), factors.every_row),
                    "geometric mean": against(geometric_mean(ratios), factors.geometric_mean),
                }

    def markdown(self):
        tables = {
            f"{title}: times in ms, ratios with their targets": list(
                map(self._line, self.rows(key))
            )
            for key, title in TITLES.items()
        }
        tables |= self.figures
        tables["Sparse models in sum"] = list(self._means())
        return "\n\n".join(_table(title, lines) for title, lines in tables.items() if lines)
