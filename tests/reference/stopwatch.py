"""How the timing scripts measure: the median of 7 graph replays, each after 30 ms of rest, contestants taking turns."""

import statistics
import time
from collections.abc import Callable, Mapping

import torch

ROUNDS = 7
REST_SECONDS = 0.03


def _capture(run: Callable[[], object], calls: int) -> torch.cuda.CUDAGraph:
    run()  # loads the kernels
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.current_stream()
    # Autograd goes back to the stream of the forward pass, so that is the one to record, unless it is the default.
    with torch.cuda.graph(graph, stream=None if stream == torch.cuda.default_stream() else stream):
        for _ in range(calls):
            run()
    graph.replay()
    torch.cuda.synchronize()
    return graph


def _replay_microseconds(graph: torch.cuda.CUDAGraph) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    time.sleep(REST_SECONDS)
    torch.cuda._sleep(400_000)  # so that submitting the graph is not timed
    start.record()
    graph.replay()
    stop.record()
    stop.synchronize()
    return float(1e3 * start.elapsed_time(stop))


def race(contestants: Mapping[str, Callable[[], object]], calls: int = 4) -> dict[str, float]:
    """Microseconds for one call of each. A replay should last about 3 ms, which `calls` sets."""
    graphs = {name: _capture(run, calls) for name, run in contestants.items()}
    rounds = [{name: _replay_microseconds(graph) for name, graph in graphs.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) / calls for name in graphs}
