"""Host work measured on this machine's CPUs, which should be idle. It needs RESTITCH_PYTHON.

A stack that is fitted to one run of the plain loop must predict the others. The Python runtime's
own costs are those of the stack `restitch`. The argument `loop` or `runtime` runs only that part.
"""

import sys
import tempfile

from cpu_harness import llama, measure, scenario, tensors_of
from harness import Json, Targets, print_table, restitch


def words(job: Json) -> list[str]:
    sync = job["weight_sync"]
    model = f"{sync['model']['name']}, {len(tensors_of(sync['model']))} tensors"
    return [model, f"{sync['source']['gpus']} to {sync['target']['gpus']}"]


def plain_loop(targets: Targets) -> None:
    jobs = [
        scenario(llama(4, 512, 8192), 2, 2, 2),
        scenario(llama(6, 768, 4096), 4, 2, 2),
        scenario(llama(8, 384, 16384), 2, 4, 2),
    ]
    runs = measure(jobs, "plain")
    # Other work on the machine disturbs the second less.
    for key, title in (("seconds", "Wall time"), ("cpu_s", "CPU time of all ranks")):
        rows = []
        with tempfile.TemporaryDirectory() as folder:
            stack = f"{folder}/ours.yaml"
            measured = f"--set=weight_sync.measured={runs[0][key]} s"
            restitch("calibrate", jobs[0], measured, "-o", stack)
            for job, run in zip(jobs, runs, strict=True):
                report = restitch("run", job, f"--set=weight_sync.stack.from={stack}").json
                seconds = (run[key], report["pause"]["likely_s"])
                error = seconds[1] / seconds[0] - 1
                verdict = "fitted" if job is jobs[0] else f"{error:+.0%}"
                rows.append([*words(job), *(f"{each:.2f} s" for each in seconds), verdict])
                targets.at_most(f"{title} of {words(job)}: error", abs(error), 0.25)
        print_table(["The plain loop", "Ranks", title, "Predicted", "Error"], rows)


def runtime() -> None:
    sizes = [(1, 2), (100, 2), (1, 4)]
    jobs = [scenario(llama(layers, 32, 64), ranks, ranks, 2) for layers, ranks in sizes]
    runs = measure(jobs, "restitch")
    host = [run["host_s"] for run in runs]
    rows = [
        [*words(job), f"{1e3 * seconds:.2f} ms"] for job, seconds in zip(jobs, host, strict=True)
    ]
    print_table(["The runtime", "Ranks", "Outside the transfer"], rows)
    tensors = [len(tensors_of(job["weight_sync"]["model"])) for job in jobs]
    load = (host[1] - host[0]) / (tensors[1] - tensors[0])
    # All ranks meet twice.
    hop = min(host[j] / (2 * 2 * sizes[j][1]) for j in (0, 2))
    print(f"load: {1e6 * load:.2g} us; hop: {1e6 * hop:.0f} us\n")


if __name__ == "__main__":
    missed = Targets()
    if "runtime" not in sys.argv:
        plain_loop(missed)
    if "loop" not in sys.argv:
        runtime()
    missed.finish()
