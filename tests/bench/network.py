"""The simulator against a real network: the cpu back end under MPI, over shaped links.

Four network namespaces stand for nodes. A fifth holds the switches and mpirun, so the machine's own
network is not touched. Needs root, iproute2 and Open MPI. The argument `sites` runs only the job
across two sites.
"""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import BIN, Json, Targets, print_table

PREFIX = f"restitch-{os.getpid()}-"
HUB = PREFIX + "hub"
SUBNET = "10.77.0.0/24"
NODES = [f"10.77.0.{host}" for host in (1, 2, 3, 4)]
MBIT = 200
SITE_MBIT = 100  # between the first two nodes and the last two
TIE = 1.02  # predictions this close rank neither strategy first
STRATEGIES = ["direct", "gather-broadcast", "auto"]


def reshard(source: Json, target: Json) -> Json:
    tensor = {"name": "w", "shape": [1024, 1024], "dtype": "bfloat16", "count": 8}
    return {"redistribute": {"source": source, "target": target, "tensors": [tensor]}}


LLAMA = {"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 384, "vocab_size": 2048}
LLAMA |= {"num_attention_heads": 6, "num_key_value_heads": 2, "intermediate_size": 1024}
JOBS = {
    "4 shards to 4 replicas": reshard(
        {"mesh": [4], "placements": ["Shard(0)"]}, {"mesh": [4], "placements": ["Replicate()"]}
    ),
    "2 row shards to 3 x 2 column shards": reshard(
        {"mesh": [2], "placements": ["Shard(0)"]},
        {"mesh": [3, 2], "placements": ["Replicate()", "Shard(1)"]},
    ),
    # A broadcast is a chain of seven hops, which go by memory and by NIC in turn.
    "1 rank to 7 replicas": reshard(
        {"mesh": [1], "placements": ["Replicate()"]}, {"mesh": [7], "placements": ["Replicate()"]}
    ),
    "Llama, Megatron TP2 PP2 to 2 x vLLM TP2": {
        "weight_sync": {
            "model": LLAMA,
            "source": {"framework": "megatron", "gpus": 4, "tp": 2, "pp": 2},
            "target": {"framework": "vllm", "gpus": 4, "tp": 2},
        }
    },
}

# mpirun calls this in place of ssh. A host name of its own makes each node a machine to MPI.
AGENT = f"""#!/bin/sh
node=$1; shift
exec ip netns exec {PREFIX}$node unshare --uts sh -c "hostname node${{node##*.}}; $*"
"""


def cluster(latency_s: float) -> Json:
    """The links' nominal rate: jumbo frames keep the headers below 1%.

    The two ranks of a node share a process, whose memory stands for NVLink.
    """
    nic = {"per_node": 1, "bandwidth": f"{MBIT} Mb/s", "latency": f"{latency_s:.6f} s"}
    return {"preset": "ideal", "nodes": len(NODES), "gpus_per_node": 2, "nic": nic}


def two_sites(latency_s: float) -> Json:
    pools = [{"nodes": len(NODES) // 2, "site": site} for site in ("east", "west")]
    link = {"between": ["east", "west"], "bandwidth": f"{SITE_MBIT} Mb/s"}
    shared = {key: value for key, value in cluster(latency_s).items() if key != "nodes"}
    return shared | {"pools": pools, "links": [link]}


def run(command: str) -> None:
    subprocess.run(command.split(), check=True)


def shape(space: str, device: str, mbit: int) -> None:
    """Limits what a device sends. The burst lets it catch up after a late timer."""
    run(f"tc -n {space} qdisc add dev {device} root tbf rate {mbit}mbit burst 32kb latency 100ms")


def split_sites() -> None:
    """Moves the later nodes to a switch of their own, behind one slow link."""
    run(f"ip -n {HUB} link add far mtu 9000 up type bridge")
    run(f"ip -n {HUB} link add east mtu 9000 type veth peer west mtu 9000")
    for end, switch in (("east", "switch"), ("west", "far")):
        run(f"ip -n {HUB} link set {end} master {switch} up")
        shape(HUB, end, SITE_MBIT)
    for index in range(len(NODES) // 2, len(NODES)):
        run(f"ip -n {HUB} link set port{index} master far")


@contextmanager
def shaped_network() -> Iterator[None]:
    """Deleting a namespace also deletes its links."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up, like Ctrl-C
    with ExitStack() as cleanup:
        for name in [HUB] + [PREFIX + node for node in NODES]:
            run(f"ip netns add {name}")
            cleanup.callback(run, f"ip netns delete {name}")
            run(f"ip -n {name} link set lo up")
        run(f"ip -n {HUB} link add switch mtu 9000 up type bridge")
        run(f"ip -n {HUB} address add 10.77.0.254/24 dev switch")
        for index, node in enumerate(NODES):
            name, port = PREFIX + node, f"port{index}"
            run(f"ip -n {HUB} link add {port} mtu 9000 type veth peer nic mtu 9000 netns {name}")
            run(f"ip -n {HUB} link set {port} master switch up")
            run(f"ip -n {name} address add {node}/24 dev nic")
            run(f"ip -n {name} link set nic up")
            shape(name, "nic", MBIT)
            shape(HUB, port, MBIT)
        yield


def validate(folder: Path, scenario: Json, strategy: str, samples: int) -> Json:
    file = folder / "scenario.json"
    file.write_text(json.dumps(scenario))
    agent = folder / "agent"
    agent.write_text(AGENT)
    agent.chmod(0o755)
    settings = {
        "plm_rsh_agent": str(agent),
        "plm_rsh_no_tree_spawn": "1",
        "pml": "ob1",
        "btl": "tcp,self",
        "btl_tcp_if_include": SUBNET,
        "oob_tcp_if_include": SUBNET,
    }
    words = ["ip", "netns", "exec", HUB, "mpirun", "--allow-run-as-root", "--bind-to", "none"]
    words += [word for key, value in settings.items() for word in ("--mca", key, value)]
    words += ["--host", ",".join(NODES), str(BIN / "restitch"), "validate", str(file)]
    words += ["--backend", "cpu", "--strategy", strategy, "--samples", str(samples), "--json"]
    result: Json = json.loads(subprocess.check_output(words, stdin=subprocess.DEVNULL))
    return result


def main() -> None:
    if os.geteuid() != 0 or not all(map(shutil.which, ["ip", "tc", "unshare", "mpirun"])):
        sys.exit("This benchmark needs root, iproute2 and Open MPI.")
    # The links are to be measured, not the wait for a core. The processes mostly sleep, so one core
    # is enough, and a hypervisor may stall a guest that uses several.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    except PermissionError:
        print("Without real-time priority, other work on this machine will add to the times.\n")
    targets = Targets()
    rows = []
    with shaped_network(), tempfile.TemporaryDirectory() as folder:
        # The one constant that is measured: what a message of 4 bytes takes between nodes.
        ping = {"cluster": cluster(0), "collective": {"op": "send_recv", "ranks": "0-7", "size": 4}}
        latency_s = validate(Path(folder), ping, "direct", 200)["measured_s"]["median"]
        print(f"Latency: {latency_s * 1e6:.0f} us\n")
        jobs = [(name, cluster, work, 0.10) for name, work in JOBS.items()]
        jobs.append(
            ("Two sites, 4 shards to 4 replicas", two_sites, JOBS["4 shards to 4 replicas"], 0.15)
        )
        for name, make_cluster, workload, limit in jobs[-1 if "sites" in sys.argv else 0 :]:
            if make_cluster is two_sites:
                split_sites()
            job = {"cluster": make_cluster(latency_s)} | workload
            predicted, measured = {}, {}
            for strategy in STRATEGIES:
                result = validate(Path(folder), job, strategy, 5)
                predicted[strategy] = result["predicted_s"]
                measured[strategy] = result["measured_s"]["median"]
                error = predicted[strategy] / measured[strategy] - 1
                targets.at_most(f"error of {strategy} on {name}", abs(error), limit)
                times = [f"{side[strategy]:.3f} s" for side in (predicted, measured)]
                spread = f"{result['measured_s']['spread']:.1%}"
                rows.append([name, f"`{strategy}`", *times, spread, f"{error:+.1%}"])
            for fast, slow in itertools.permutations(STRATEGIES, 2):
                if predicted[fast] * TIE < predicted[slow]:
                    ratio = measured[fast] / measured[slow]
                    targets.at_most(f"measured {fast} / {slow} on {name}", ratio, 1)
    print_table(["Job", "Strategy", "Predicted", "Measured", "Spread", "Error"], rows)
    targets.finish()


if __name__ == "__main__":
    main()
