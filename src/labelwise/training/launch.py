"""Starting one process a device for a single job.

Lightning's own launchers cannot: `ddp` runs the command line again, which would replay a whole sweep on
every rank, and `ddp_spawn` ends with `fit`, before the ranks have shared the evaluation.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.slurm import SLURMEnvironment
from torch.multiprocessing.spawn import ProcessException, ProcessRaisedException, spawn

from labelwise.config import TrainerSettings
from labelwise.errors import LabelwiseError
from labelwise.runtime import ranks, signals
from labelwise.runtime.devices import choose_device, count_devices
from labelwise.runtime.host import keep_freed_memory

Job = Callable[[], None]


def run_on_devices(job: Job, trainer: TrainerSettings) -> None:
    """Run `job`, which must pickle, once on each device of this node. A failure on one ends them all."""
    kind = choose_device(trainer.accelerator).type
    present = None if kind == "cpu" else count_devices()[kind]
    devices = (present or 2) if trainer.devices == "auto" else trainer.devices
    if devices > (present or devices):
        raise LabelwiseError(
            f"trainer.devices={devices}, but there are {present} here. CUDA_VISIBLE_DEVICES chooses which."
        )
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_WORLD_SIZE" in os.environ:  # Under torchrun
        _run_as_rank(job, kind)
    elif devices * trainer.num_nodes == 1:
        job()
    else:
        _spawn(job, kind, devices, _this_node(trainer.num_nodes))


def is_first_node() -> bool:
    """Whether this process, outside `run_on_devices`, is the one that writes."""
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "NODE_RANK", "SLURM_NODEID"))


class _Node(NamedTuple):
    address: str  # Of the first node
    port: int
    rank: int
    nodes: int


def _this_node(nodes: int) -> _Node:
    variables = os.environ
    if nodes > 1 and "SLURM_NODEID" in variables and "NODE_RANK" not in variables:
        # Not through an instance of SLURMEnvironment, which refuses a plain `srun --nodes=2`.
        if int(variables.get("SLURM_NTASKS", nodes)) != nodes:
            raise LabelwiseError(
                f"trainer.num_nodes={nodes} needs one Slurm task a node, which starts its devices' processes."
            )
        address = variables.get("MASTER_ADDR") or SLURMEnvironment.resolve_root_node_address(
            variables["SLURM_NODELIST"]
        )
        port = int(variables.get("MASTER_PORT") or 15_000 + int(variables["SLURM_JOB_ID"]) % 10_000)
        return _Node(address, port, int(variables["SLURM_NODEID"]), nodes)
    if nodes > 1 and not {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= variables.keys():
        raise LabelwiseError(
            f"trainer.num_nodes={nodes} needs Slurm, or MASTER_ADDR, MASTER_PORT and NODE_RANK."
        )
    cluster = LightningEnvironment()
    return _Node(cluster.main_address, cluster.main_port, cluster.node_rank() if nodes > 1 else 0, nodes)


def _spawn(job: Job, kind: str, devices: int, node: _Node) -> None:
    errors, stop_signals = multiprocessing.get_context("spawn").SimpleQueue(), signals.stop_signals()
    started = spawn(_start_rank, (job, kind, devices, node, stop_signals, errors), devices, join=False)
    received: list[int] = []

    def forward(number: int, frame: object) -> None:
        received.append(number)
        for process in started.processes:
            if process.is_alive():
                os.kill(process.pid, number)

    try:
        with signals.handling(dict.fromkeys(stop_signals, forward)):
            # The first rank may still be recording the failure that they all met.
            while not started.join(grace_period=10):
                pass
    except ProcessException as failure:
        if not errors.empty():
            raise errors.get() from None
        if not received and isinstance(failure, ProcessRaisedException):
            raise
        if not received:
            raise LabelwiseError(
                f"One of the job's processes died ({failure}), so the others were stopped. "
                "The same command resumes from the last checkpoint."
            ) from failure
    if received:
        raise signals.Stopped(received[0])


def _start_rank(
    local: int, job: Job, kind: str, devices: int, node: _Node, stop_signals: list[int], errors: Any
) -> None:
    place = {"LOCAL_RANK": local, "GROUP_RANK": node.rank, "RANK": node.rank * devices + local}
    whole = {
        "MASTER_ADDR": node.address,
        "MASTER_PORT": node.port,
        "WORLD_SIZE": devices * node.nodes,
        "LOCAL_WORLD_SIZE": devices,
    }
    os.environ.update({name: str(value) for name, value in (place | whole).items()})
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Torch sends it when the parent dies.
    if signal.SIGTERM not in stop_signals:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        _run_as_rank(job, kind)
    except LabelwiseError as error:
        errors.put(error)
        sys.exit(2)
    dist.destroy_process_group()


def _run_as_rank(job: Job, kind: str) -> None:
    if not dist.is_initialized():
        if kind == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if kind == "cuda" else "gloo")
    job()
    ranks.wait_for_all()
