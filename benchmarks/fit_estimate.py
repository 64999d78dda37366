"""Fits the savings in Work.java, and says how often the ranges of `estimate` hold.

    bin/weft estimate --json LOGS | python benchmarks/fit_estimate.py

LOGS has the event logs of `bin/weft bench` for the contenders default and weft, with a
folder for each layout of executors. It needs SciPy.
"""

from __future__ import annotations

import json
import math
import os
import sys
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from scipy.optimize import least_squares

HELD_OUT = "tpcds-held-out"
NOT_FITTED = "PYTHON_BYTES"
BETWEEN_RUNS = "executors' CPU time"
WARM_RUNS = 2
LEAST_SECONDS = 0.2
LARGEST_SHARE = 0.8  # As in Estimate.java.

Query = dict[str, Any]


@dataclass
class Case:
    """The warm runs of one query, without Weft and with it."""

    workload: str
    off: list[Query]
    on: list[Query]

    def speed_up(self) -> float:
        return seconds(self.off) / seconds(self.on)

    def modelled(self, savings: dict[str, float]) -> float:
        saved = fmean(
            sum(saved_seconds(stage, savings) for stage in run["stages"]) / run["cores"]
            for run in self.off
        )
        return seconds(self.off) / (seconds(self.off) - saved)

    def bound(self, end: str) -> float:
        return fmean(run["speedUp"][end] for run in self.off)

    def holds(self) -> bool:
        return self.bound("least") <= self.speed_up() <= self.bound("most")


def seconds(runs: list[Query]) -> float:
    return fmean(run["seconds"] for run in runs)


def saved_seconds(stage: dict[str, Any], savings: dict[str, float]) -> float:
    largest = LARGEST_SHARE * stage["taskSeconds"]
    added = sum(nanos * stage["work"][kind] for kind, nanos in savings.items()) / 1e9
    return float(largest and largest * (1 - math.exp(-added / largest)))


def cases_in(estimates: list[dict[str, Any]]) -> list[Case]:
    warm: dict[tuple[str, ...], dict[str, list[Query]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for estimate in estimates:
        workload, contender = estimate["application"].split()
        runs = defaultdict(list)
        for query in estimate["queries"]:
            runs[query["description"]].append(query)
        for description, queries in runs.items():
            if description != BETWEEN_RUNS and len(queries) > WARM_RUNS:
                key = (workload, description, os.path.dirname(estimate["log"]))
                warm[key][contender] += queries[-WARM_RUNS:]
    return [
        Case(key[0], by["default"], by["weft"])
        for key, by in sorted(warm.items())
        if by["default"] and by["weft"] and seconds(by["default"]) >= LEAST_SECONDS
    ]


def fit(cases: list[Case]) -> dict[str, float]:
    """The savings that give the least relative error of the speed-ups."""
    kinds = [k for k in cases[0].off[0]["stages"][0]["work"] if k != NOT_FITTED]

    def errors(nanos: list[float]) -> list[float]:
        savings = dict(zip(kinds, nanos))
        return [math.log(case.modelled(savings) / case.speed_up()) for case in cases]

    best = least_squares(errors, [1] * len(kinds), bounds=(0, math.inf), x_scale="jac")
    return dict(zip(kinds, best.x))


def main() -> None:
    cases = cases_in(json.load(sys.stdin))
    for case in cases:
        print(
            f"{case.workload:16} {case.off[0]['description'][:30]:30}"
            f" {seconds(case.off):6.2f} s {case.speed_up():5.2f}x"
            f" {'in' if case.holds() else 'NOT in':>6}"
            f" {case.bound('least'):.2f} to {case.bound('most'):.2f}"
        )
    held_out = [case.holds() for case in cases if case.workload == HELD_OUT]
    print(f"Held out: {sum(held_out)} of {len(held_out)} lie in their ranges.")
    fitted = [case for case in cases if case.workload != HELD_OUT]
    if fitted:
        for kind, nanos in fit(fitted).items():
            print(f"{kind}({nanos:.3g}),")


if __name__ == "__main__":
    main()
