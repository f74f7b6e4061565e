"""Timing calls side by side, and printing Markdown tables."""

import time


def race(calls, repeats=5):
    """Each call's fastest time and its result. They take turns, so that drift hits all alike."""
    results = {name: call() for name, call in calls.items()}  # this also absorbs compilation
    seconds = dict.fromkeys(calls, float("inf"))
    for _ in range(repeats):
        for name, call in calls.items():
            began = time.perf_counter()
            call()
            seconds[name] = min(seconds[name], time.perf_counter() - began)
    return seconds, results


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|---|" + "--:|" * (len(columns) - 1))


def row(*cells):
    print("| " + " | ".join(map(_text, cells)) + " |", flush=True)


def _text(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 10 else f"{cell:#.2g}"
