"""A linear program that no plan can beat, for the scenarios of unseen.py. It needs SciPy.

It shares no code with Restitch. For each set of elements with the same holders and needers, it
chooses how much passes each port. Switches do not copy, so what enters one is what leaves it. That
couples the NVLink and NIC loads, which the floor bounds one cut at a time.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable

from scipy.optimize import linprog
from scipy.sparse import coo_matrix

from harness import Json

GPUS_PER_NODE = 8
Box = tuple[tuple[int, int], ...]
Kind = tuple[frozenset[int], frozenset[int]]  # the holders, and the needers that lack it
Terms = list[tuple[object, float]]


def cells(side: Json, shape: list[int]) -> dict[Box, frozenset[int]]:
    """The ranks that have each box, cut as torch.chunk cuts."""
    ranks = defaultdict(set)
    places = itertools.product(*map(range, side["mesh"]))
    for rank, place in enumerate(places, int(side["ranks"].split("-")[0])):
        box = [(0, size) for size in shape]
        for index, parts, placement in zip(place, side["mesh"], side["placements"], strict=True):
            if placement != "R":
                begin, end = box[dim := int(placement[2])]
                step = -((begin - end) // parts)
                box[dim] = (min(end, begin + index * step), min(end, begin + (index + 1) * step))
        ranks[tuple(box)].add(rank)
    return {box: frozenset(members) for box, members in ranks.items()}


def gigabytes_by_class(job: Json) -> dict[Kind, float]:
    sizes: dict[Kind, float] = defaultdict(float)
    for tensor in job["tensors"]:
        sides = (cells(job[side], tensor["shape"]).items() for side in ("source", "target"))
        for (held, holders), (needed, needers) in itertools.product(*sides):
            size = 2e-9 * tensor["count"]
            for (a, b), (c, d) in zip(held, needed, strict=True):
                size *= max(0, min(b, d) - max(a, c))
            if size > 0 and needers - holders:
                sizes[holders, needers - holders] += size
    return sizes


def least_seconds(scenario: Json) -> float:
    job, cluster = scenario["redistribute"], scenario["cluster"]
    ranks = range(1 + max(int(job[side]["ranks"].split("-")[1]) for side in ("source", "target")))
    nodes = [ranks[first : first + GPUS_PER_NODE] for first in ranks[::GPUS_PER_NODE]]
    columns: dict[object, int] = defaultdict(lambda: len(columns), {"time": 0})
    entries: list[tuple[int, int, float]] = []
    limits: list[float] = []

    def at_most(terms: Terms, limit: float) -> None:
        entries.extend((len(limits), columns[name], factor) for name, factor in terms)
        limits.append(limit)

    def flows(
        kind: Kind, wires: list[str], way: str, members: Iterable[int], factor: float = -1
    ) -> Terms:
        return [((kind, wire, way, rank), factor) for wire in wires for rank in members]

    sizes = gigabytes_by_class(job)
    both = ["nvlink", "nic"]
    for kind, size in sizes.items():
        holders, needers = kind
        at_most(flows(kind, both, "out", holders), -size)
        for rank in needers:
            at_most(flows(kind, both, "in", [rank]), -size)
        near = [rank for node in nodes if holders & set(node) for rank in node]
        for node in nodes:
            if needers & set(node) and not holders & set(node):
                at_most(flows(kind, ["nic"], "in", node), -size)
                at_most(flows(kind, ["nic"], "out", near), -size)
        for wire, members in [("nic", ranks), *(("nvlink", node) for node in nodes)]:
            arrives = flows(kind, [wire], "in", members, 1)
            at_most(arrives + flows(kind, [wire], "out", members), 0)

    sharing = {"nvlink": 1, "nic": GPUS_PER_NODE // cluster["nic"]["per_node"]}
    for wire, way in itertools.product(both, ["in", "out"]):
        rate = float(cluster[wire]["bandwidth"].split()[0])
        for first in ranks[:: sharing[wire]]:
            port = range(first, first + sharing[wire])
            load = [term for kind in sizes for term in flows(kind, [wire], way, port, 1)]
            at_most([*load, ("time", -rate)], 0)

    rows, cols, factors = zip(*entries, strict=True)
    cost = [1] + [0] * (len(columns) - 1)
    return float(linprog(cost, A_ub=coo_matrix((factors, (rows, cols))), b_ub=limits).fun)
