"""The slow search for each peer's loosest tolerance, and the file that stores its results."""

import json
from pathlib import Path

import numpy as np

from benchmarks import objective, peers, worker

FILE = Path(__file__).with_name("tuned.json")
TOLERANCES = [float(f"1e-{digits}") for digits in range(3, 15)]
REFERENCE_CPU_SECONDS = 600
# A peer is out of the running once a fit takes this many times as long as the best peer's.
PATIENCE = 2.5


def load():
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def store(name, tuning):
    """Replace one case's entry, writing each peer on one line."""

    def lines(entry):
        rows = [f"      {json.dumps(k)}: {json.dumps(v)}" for k, v in entry["peers"].items()]
        head = f'    "target": {entry["target"]},\n    "best": {json.dumps(entry["best"])},\n'
        return head + '    "peers": {\n' + ",\n".join(rows) + "\n    }"

    entries = sorted((load() | {name: tuning}).items())
    body = ",\n".join(f'  "{case}": {{\n{lines(entry)}\n  }}' for case, entry in entries)
    FILE.write_text(f"{{\n{body}\n}}\n")


def tune(case, only=None):
    """Search and store the tolerances of the peers of ``case``, or of those named like ``only``."""
    X, y = case.load()
    target = 1e-5 if getattr(X, "dtype", None) == np.float32 else 1e-7
    entering = peers.entering(case, peers.shape_of(X, y))
    if only and (stored := load().get(case.name)):
        entering = [peer for peer in entering if only in peer.name]
        results = {name: peer for name, peer in stored["peers"].items() if only not in name}
        best, seconds_to_beat = stored["best"], REFERENCE_CPU_SECONDS
    else:
        results = {}
        best, seconds_to_beat = _reference(case, entering, target)
    for peer in entering:
        times = [result.get("cpu_seconds", np.inf) for result in results.values()]
        cpu_limit = PATIENCE * min([seconds_to_beat, *times]) + 0.1
        job = worker.Job(case.name, peer.name, TOLERANCES, best, target, cpu_limit)
        fits, ending = worker.run(job)
        best = np.nanmin([best, *(fit["objective"] for fit in fits)], axis=0).tolist()
        results[peer.name] = result = _summarise(fits, ending, best, target)
        print(f"  {peer.name}: {json.dumps(result)}", flush=True)
    store(case.name, {"target": target, "best": best, "peers": results})


def _reference(case, entering, target):
    """The objective of a tightly converged fit, and its CPU seconds with a margin."""
    tolerance = 1e-13 if case.task == "ordinal" else 1e-6 if target > 1e-7 else 1e-9
    for peer in entering:
        job = worker.Job(case.name, peer.name, [tolerance], None, target, REFERENCE_CPU_SECONDS)
        fits, _ = worker.run(job)
        if fits:
            return fits[0]["objective"], fits[0]["cpu_seconds"] + 0.5
    if entering:
        raise FileNotFoundError("none of its peers runs here")
    return [], 0.0


def _summarise(fits, ending, best, target):
    gaps = [objective.gap(fit["objective"], best) for fit in fits]
    if fits and gaps[-1] <= target:
        tolerance = fits[-1]["tolerance"]
        seconds = min(fit["cpu_seconds"] for fit in fits if fit["tolerance"] == tolerance)
        return {"tolerance": tolerance, "cpu_seconds": float(f"{seconds:.3g}")}
    closest = f"; closest gap {min(gaps):.0e}" if gaps else ""
    return {"dropped": (ending or "does not reach the gap in time") + closest}
