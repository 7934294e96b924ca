"""Starts a task's processes on one node: `python -m brainpro.launch.node TASK`."""

import os
import sys
from pathlib import Path

from brainpro.launch.task import Task

FIRST_PORT, PORTS = 20_000, 10_000  # below those that the system hands out


def python(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def main(file: Path) -> None:
    launcher = Task.read(file).launcher
    command = python("brainpro.stages.worker", file)
    if launcher.ranks > 1:
        if launcher.ranks == launcher.ranks_per_node:
            meeting = ["--standalone", "--local-addr=127.0.0.1"]
            if sys.platform == "linux":  # the host's own name need not resolve
                os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        else:
            meeting = [
                f"--nnodes={launcher.nodes}",
                f"--node-rank={os.environ['SLURM_NODEID']}",
                f"--master-addr={os.environ['SLURM_LAUNCH_NODE_IPADDR']}",
                f"--master-port={FIRST_PORT + int(os.environ['SLURM_JOB_ID']) % PORTS}",
            ]
        each = f"--nproc-per-node={launcher.ranks_per_node}"
        command = python("torch.distributed.run", *meeting, each, "--no-python", *command)
    os.execv(sys.executable, command)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
