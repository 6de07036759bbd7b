"""Fits a cluster to each public log in turn, and predicts the other logs of that cluster."""

import re
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, Json, Targets, print_table, restitch

LOGS = ROOT.parent / "shared" / "samples" / "current"
LARGE = 64 << 20
PRESETS = {
    "dranet_b200": "b200",
    "dranet_h200": "h200",
    "oci_b300": "b300",
    "oci_gb200": "gb200-nvl72",
    "oci_gb300": "gb300-nvl72",
    "oci_mi355x": "mi355x",
    "oci_mi355xp": "mi355x",
    "oke_0": "a100",
    "oke_1": "mi300x",
}
# Collective, nodes and GPUs in a node, of the logs whose names do not say, or mislead.
SHAPES = {
    "dranet_b200_0": ("all_gather", 1, 2),
    "dranet_b200_2": ("all_gather", 2, 1),
    "dranet_b200_2x8_ag": ("all_gather", 2, 8),
    "dranet_h200_mpi_0": ("all_reduce", 2, 1),
    "oci_gb200_ar_18n": ("all_reduce", 16, 4),  # its bus bandwidth is that of 64 ranks
    "oke_0": ("all_reduce", 2, 8),
    "oke_1": ("all_reduce", 2, 8),
}
ROW = re.compile(r"^ *([1-9]\d*) +\d+ +float +\w+ +-1 +([\d.]+)", re.MULTILINE)


@dataclass
class Log:
    path: Path
    cluster: str
    op: str
    shape: dict[str, int]
    seconds: dict[int, float]

    def errors(self, base: Json) -> dict[int, float]:
        ranks = self.shape["nodes"] * self.shape["gpus_per_node"]
        scenario = {
            "cluster": base | self.shape,
            "collective": {"op": self.op, "ranks": f"0-{ranks - 1}"},
            "sweep": {"collective.size": list(self.seconds)},
        }
        results = restitch("run", scenario, "--strategy", "nccl").json["results"]
        rows = zip(self.seconds.items(), results, strict=True)
        return {size: result["time_s"] / seconds - 1 for (size, seconds), result in rows}

    def calibrate(self, output: Path) -> Json:
        keys = {"preset": PRESETS[self.cluster], **self.shape}
        settings = [f"--set=cluster.{key}={value}" for key, value in keys.items()]
        return restitch("calibrate", self.path, "--op", self.op, "-o", str(output), *settings).json


def read_log(path: Path) -> Log:
    cluster = "_".join(path.stem.split("_")[:2])
    in_racks = PRESETS[cluster].endswith("nvl72")
    if path.stem in SHAPES:
        op, nodes, gpus = SHAPES[path.stem]
    else:
        short, count = path.stem.split("_")[2:]
        op = {"ar": "all_reduce", "a2a": "all_to_all"}[short]
        nodes, gpus = int(count[:-1]), 4 if in_racks else 8
    shape = {"nodes": nodes, "gpus_per_node": gpus}
    if in_racks:
        shape["nodes_per_domain"] = 16 if nodes > 18 else 18
    seconds = {int(size): float(time) * 1e-6 for size, time in ROW.findall(path.read_text())}
    return Log(path, cluster, op, shape, seconds)


def median_error(errors: dict[int, float], least: int) -> float:
    return statistics.median(abs(error) for size, error in errors.items() if size >= least)


def main() -> None:
    if not LOGS.is_dir():
        print(f"SKIPPED: the logs are not in {LOGS}")
        return
    targets = Targets()
    paths = [path for path in sorted(LOGS.glob("*.log")) if ROW.search(path.read_text())]
    logs = {path.stem: read_log(path) for path in paths}
    by_preset = {name: log.errors({"preset": PRESETS[log.cluster]}) for name, log in logs.items()}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        fits = {name: log.calibrate(Path(folder) / name) for name, log in logs.items()}
        unexplained = [name for name, fit in fits.items() if not fit["runs"][0]["explained"]]
        for name, log in logs.items():
            row = [
                f"`{name}`",
                f"{fits[name]['runs'][0]['largest_error_before']:+.0%}",
                ", ".join(f"`{key}`" for key in fits[name]["fitted"]),
            ]
            after = {
                key: other.errors({"from": str(Path(folder) / name)})
                for key, other in logs.items()
                if other.cluster == log.cluster and key != name
            }
            for least, sizes in ((LARGE, "from 64 MiB"), (0, "all sizes")) if after else ():
                errors = {key: median_error(after[key], least) for key in after}
                median = statistics.median(errors.values())
                explained = statistics.median(errors[k] for k in errors if k not in unexplained)
                loss = max(errors[key] - median_error(by_preset[key], least) for key in errors)
                row += [f"{median:.1%}", f"{explained:.1%}", f"{100 * loss:+.1f}"]
                targets.at_most(f"{name}, the explained others, {sizes}", explained, 0.15)
                targets.at_most(f"{name}, worst loss to the preset, {sizes}", loss, 0.05)
            rows.append(row + [""] * (9 - len(row)))
    more = ["Explained ones", "Worst loss"]
    header = ["Fitted to", "Preset at its largest size", "Changes"]
    print_table([*header, "Others, from 64 MiB", *more, "Others, all sizes", *more], rows)
    print("Unexplained:", ", ".join(unexplained))
    targets.finish()


if __name__ == "__main__":
    main()
