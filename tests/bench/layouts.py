"""Layout files at full size, and every pair of real frameworks' files that have the same model."""

import itertools
import json
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import ROOT, Json, Result, Targets, print_table, restitch

EXAMPLE = "models/deepseek-v3"


def sync(source: Path, target: Path) -> Json:
    sides = {"source": {"layout": str(source)}, "target": {"layout": str(target)}}
    return {"cluster": {"preset": "ideal"}, "weight_sync": sides}


def split_by_rank(file: Path) -> Path:
    """Makes a folder of per-rank files, each with the whole table of tensors."""
    folder = file.with_suffix("")
    folder.mkdir()
    head, *ranks = file.read_text().removesuffix("\n]}\n").split('\n{"rank":')
    for number, rank in enumerate(ranks):
        (folder / f"{number}.json").write_text(f'{head}{{"rank":{rank.removesuffix(",")}]}}')
    return folder


def megabytes(*paths: Path) -> str:
    files = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
    return f"{sum(file.stat().st_size for file in files) / 1e6:.0f} MB"


def full_size(folder: Path, targets: Targets) -> None:
    rows = []

    def note(what: str, result: Result, size: str) -> Result:
        rows.append([what, f"{result.cpu_s:.1f} s", f"{result.peak_bytes / 1e9:.2f} GB", size])
        return result

    preset = note("`run`, from the presets", restitch("run", EXAMPLE), "")
    files = [folder / "source.json", folder / "target.json"]
    for file in files:
        written = restitch("layout", EXAMPLE, "--side", file.stem, "-o", str(file))
        note(f"`layout --side {file.stem}`", written, megabytes(file))
    plan, export = folder / "plan.json", folder / "export.json"
    restitch("plan", EXAMPLE, "-o", str(plan))
    verify = note("`verify` of its plan", restitch("verify", plan), megabytes(plan))
    for rank in ("0", "200"):
        exported = restitch("export", plan, "--rank", rank, "-o", str(export))
        note(f"`export --rank {rank}`", exported, megabytes(export))
        targets.at_most(f"export --rank {rank} over verify", exported.cpu_s / verify.cpu_s, 2)
        targets.at_most(f"bytes of rank {rank}", export.stat().st_size, 25e6)
    for what in ("two files", "a file for each rank"):
        if what != "two files":
            files = [split_by_rank(file) for file in files]
        result = note(f"`run`, from {what}", restitch("run", sync(*files)), megabytes(*files))
        targets.at_most(f"seconds from {what}", result.cpu_s, 20)
        targets.at_most(f"memory from {what}", result.peak_bytes, 2e9)
        targets.at_most(f"time from {what}", result.json["time_s"] / preset.json["time_s"], 1.01)
    print_table(["DeepSeek-V3, 128 GPUs a side", "CPU time", "Peak memory", "Files"], rows)


def every_pair(targets: Targets) -> None:
    models = defaultdict(list)
    for file in sorted((ROOT.parent / "shared/reference/layouts").glob("*.json")):
        config = json.loads(file.read_text())["origin"]["config"]
        models[json.dumps(config, sort_keys=True)].append(file)
    pairs = [pair for files in models.values() for pair in itertools.product(files, repeat=2)]
    wrong = sum(
        restitch("validate", sync(*pair), "--samples", "1", "--warmup", "0").json["mismatches"]
        for pair in pairs
    )
    print(f"{len(pairs)} pairs of reference layouts on the cpu back end: {wrong} wrong elements")
    targets.at_most("wrong elements", wrong, 0)


if __name__ == "__main__":
    results = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        full_size(Path(scratch), results)
    every_pair(results)
    results.finish()
