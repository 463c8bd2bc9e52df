"""The quick race, at the stored tolerances, and its tables."""

from dataclasses import replace
from typing import NamedTuple

from benchmarks import objective, tune, worker
from benchmarks.worker import OURS

# Racing more of the close peers would take the whole race past eight minutes on two cores.
RIVALS = 2


class Result(NamedTuple):
    """A contender's best run. ``note`` says why it does not count, if it does not."""

    contender: str
    seconds: float | None = None
    gap: float | None = None
    memory: float | None = None
    note: str = ""


def race(case, field="close", save=False):
    """Race oddsmith against the ``"close"`` peers, ``"all"`` peers or ``"stored"`` times."""
    tuning = tune.load().get(case.name)
    if tuning is None:
        raise FileNotFoundError(f"not tuned: run python -m benchmarks tune {case.name}")
    case.load()  # fills the cache, or finds the data missing
    job = worker.Job(case.name, OURS, [0.0], tuning["best"], tuning["target"])
    results = [_run(job)]
    for name in _rivals(case, tuning["peers"], everyone=field == "all"):
        peer = tuning["peers"][name]
        if field == "stored":
            results.append(_stored(name, peer))
            continue
        results.append(result := _run(_peer_job(job, name, peer, _fastest(results[1:]))))
        if not result.note:
            peer.update(seconds=float(f"{result.seconds:.3g}"), memory=int(result.memory))
    if field == "all":
        notes = {name: peer.get("dropped") for name, peer in tuning["peers"].items()}
        results += [Result(name, note=f"in tuning: {note}") for name, note in notes.items() if note]
    if save:
        tune.store(case.name, tuning)
    return results


def _rivals(case, peers, everyone):
    """The names of the peers to race, fastest first."""
    tuned = {name: peer for name, peer in peers.items() if "tolerance" in peer}
    # Saved wall times rank better than the search's CPU times, which miss the gain from threads.
    clock = "seconds" if all("seconds" in peer for peer in tuned.values()) else "cpu_seconds"
    ranked = sorted(tuned, key=lambda name: tuned[name][clock])
    if everyone or not ranked:
        return ranked
    fastest = tuned[ranked[0]][clock]
    close = [name for name in ranked if tuned[name][clock] <= tune.PATIENCE * fastest]
    named = [name for name in ranked if name.split()[0] == case.versus]
    return list(dict.fromkeys(close[:RIVALS] + named[:1]))


def _stored(name, peer):
    if "seconds" in peer:
        return Result(f"{name} (stored)", peer["seconds"], memory=peer["memory"])
    return Result(f"{name} (stored, 1 thread)", peer["cpu_seconds"])


def _peer_job(job, name, peer, leader):
    # Another machine's rounding can call for a tighter tolerance than the stored one.
    tolerances = [value for value in tune.TOLERANCES if value <= peer["tolerance"]][:3]
    job = replace(
        job, contender=name, tolerances=tolerances, one_thread_seconds=peer["cpu_seconds"]
    )
    if leader.seconds and peer["cpu_seconds"] > max(leader.seconds, 0.1):
        return replace(job, repeat_within=1.3 * leader.seconds)
    return job


def _run(job):
    contender, best, target = job.contender, job.best, job.target
    fits, ending = worker.run(job)
    if ending:
        return Result(contender, note=ending)
    runs = [(fit["seconds"], objective.gap(fit["objective"], best)) for fit in fits]
    seconds, gap = min(runs, key=lambda run: (not run[1] <= target, run[0]))
    note = "" if gap <= target else "misses the gap"
    if gap < -target:
        note = "beats the stored optimum: tune this case again"
    return Result(contender, seconds, gap if best else None, fits[0]["memory"], note)


def text_table(results):
    """One line a contender, with its speed relative to the fastest peer."""
    rival = _fastest(results[1:])
    lines = [f"  {'':<62}{'time':>9}{'gap':>9}{'memory':>12}{'speed':>9}"]
    for result in results:
        time, gap, memory, speed = _cells(result, rival)
        line = f"  {result.contender:<62}{time:>9}{gap:>9}{memory:>12}{speed:>9}  {result.note}"
        lines.append(line.rstrip())
    return "\n".join(lines)


def markdown_table(results_by_case):
    """oddsmith beside each case's fastest peer, and beside the package that the case names."""
    rows = [
        ["Work", "oddsmith", "Gap", "Memory", "Peer", "Its time", "Its memory", "Speed-up"],
        ["---", "--:", "--:", "--:", "---", "--:", "--:", "--:"],
    ]
    for case, (ours, *others) in results_by_case.items():
        named = [result for result in others if result.contender.split()[0] == case.versus]
        for rival in dict.fromkeys([_fastest(others), _fastest(named or others)]):
            *cells, speed = _cells(ours, rival)
            time, _, memory, _ = _cells(rival, rival)
            rows.append([case.title, *cells, rival.contender, time, memory, ours.note or speed])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _fastest(results):
    finishers = [result for result in results if not result.note]
    return min(finishers, key=lambda result: result.seconds, default=Result(""))


def _cells(result, rival):
    if result.seconds is None:
        return "", "", "", ""
    return (
        f"{result.seconds:.3g} s" if result.seconds >= 0.9995 else f"{result.seconds * 1e3:.3g} ms",
        "" if result.gap is None else f"{result.gap:.0e}",
        "" if result.memory is None else f"{result.memory / 1e6:,.1f} MB",
        f"{rival.seconds / result.seconds:.2f}x" if rival.seconds and not result.note else "",
    )
