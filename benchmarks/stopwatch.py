"""Side-by-side timing: graph replays over cold inputs, with the contestants taking turns."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

Call = Callable[[int], object]  # takes the index of a copy of the inputs

SAMPLE_US = 3000
REST_SECONDS, RESTED_ROUNDS = 0.03, 7
LOAD_SECONDS, SUSTAINED_ROUNDS = 0.25, 2


def _capture(call: Call, launches: int, copies: int) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        for index in range(launches):
            call(index % copies)
    finally:
        graph.capture_end()
    graph.replay()  # the first replay uploads it
    return graph


def _replay_us(graph: torch.cuda.CUDAGraph, replays: int = 1) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda._sleep(200_000)  # so that submitting the graph is not timed
    start.record()
    for _ in range(replays):
        graph.replay()
    stop.record()
    stop.synchronize()
    return float(1e3 * start.elapsed_time(stop) / replays)


def _rested_us(graph: torch.cuda.CUDAGraph) -> float:
    torch.cuda.synchronize()
    time.sleep(REST_SECONDS)
    return _replay_us(graph)


def _sustained_us(graph: torch.cuda.CUDAGraph) -> float:
    """The second half of a steady load, by which time the card has met its power limit."""
    replays = max(1, round(LOAD_SECONDS * 1e6 / _replay_us(graph) / 2))
    for _ in range(replays):
        graph.replay()
    return _replay_us(graph, replays)


def race(calls: Mapping[str, Call], copies: int, sustained: bool) -> dict[str, float]:
    """The median microseconds of one call of each."""
    launches = {
        name: copies * max(1, round(SAMPLE_US / _replay_us(_capture(call, copies, copies))))
        for name, call in calls.items()
    }
    graphs = {name: _capture(call, launches[name], copies) for name, call in calls.items()}
    samples: dict[str, list[float]] = {name: [] for name in calls}
    order = list(calls)
    for _ in range(SUSTAINED_ROUNDS if sustained else RESTED_ROUNDS):
        for name in order:
            samples[name].append((_sustained_us if sustained else _rested_us)(graphs[name]) / launches[name])
        order = order[1:] + order[:1]
    return {name: round(statistics.median(times), 2) for name, times in samples.items()}
