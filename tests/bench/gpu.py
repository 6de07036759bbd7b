"""On a GPU: the kernels' rates, the cost of a step, and whole models that stay on one H200."""

import json
import subprocess

from harness import BIN, Json, Targets, print_table, restitch

LEAST_SHARE = 0.8  # of a plain copy, for packing and unpacking
FP8 = {"dtype": "float8_e4m3fn"}
JOBS: dict[str, tuple[object, Json, Json]] = {  # the model, and keys of the source and the target
    "Llama-3.1-8B": ("Llama-3.1-8B", {}, {}),
    "Llama-3.1-8B, from float32": ("Llama-3.1-8B", {"dtype": "float32"}, {"dtype": "bfloat16"}),
    "Llama-3.1-8B, to FP8": ("Llama-3.1-8B", {}, FP8),
    "Qwen3-30B-A3B, 12 layers": ({"from": "Qwen3-30B-A3B", "num_hidden_layers": 12}, {}, {}),
}


def print_self_test(report: Json, targets: Targets) -> None:
    print(report["results"][0]["hardware"], end="\n\n")
    rows = []
    for kernel in report["kernels"]:
        name, share = kernel["name"], kernel["share_of_plain_copy"]
        rows.append([name, f"{kernel['bytes_per_s'] / 1e9:.0f} GB/s", f"{share:.0%}"])
        if "pack" in name:
            targets.at_most(f"{name}, a plain copy's rate over its own", 1 / share, 1 / LEAST_SHARE)
    print_table(["Kernel", "Read plus written", "Of a plain copy"], rows)
    print_table(
        ["Step", "Queued ahead", "Waiting for the host"],
        (
            [step["name"], *(f"{step[key] * 1e6:.1f} us" for key in ("queued_s", "issued_s"))]
            for step in report["steps"]
        ),
    )


def one_gpu_row(name: str) -> list[str]:
    model, source, target = JOBS[name]
    sync = {
        "model": model,
        "colocated": True,
        "source": {"framework": "fsdp2", "gpus": 1} | source,
        "target": {"framework": "vllm", "gpus": 1} | target,
    }
    scenario = {"cluster": {"preset": "h200"}, "weight_sync": sync}
    run = restitch("validate", scenario, "--backend", "gpu").json
    predicted, measured = run["predicted_s"], run["measured_s"]["median"]
    times = [f"{seconds * 1e3:.1f} ms" for seconds in (predicted, measured)]
    return [name, *times, f"{run['measured_s']['spread']:.1%}", f"{predicted / measured - 1:+.1%}"]


def main() -> None:
    words = [str(BIN / "restitch-hw"), "--self-test", "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if "back end is unavailable" in done.stderr:
        print("Skipped:", done.stderr)
        return
    if done.returncode != 0:
        raise SystemExit(done.stdout + done.stderr)
    targets = Targets()
    print_self_test(json.loads(done.stdout), targets)
    print_table(["Job", "Predicted", "Measured", "Spread", "Error"], map(one_gpu_row, JOBS))
    targets.finish()


if __name__ == "__main__":
    main()
