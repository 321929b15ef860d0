"""Starting one process a device for a single job.

Lightning's own launchers cannot: `ddp` runs the command line again, which would replay a whole sweep on
every rank, and `ddp_spawn` ends with `fit`, before the ranks have shared the evaluation.
"""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.slurm import SLURMEnvironment
from torch.multiprocessing.spawn import ProcessException, ProcessRaisedException, spawn

from labelwise.config import Settings, flat
from labelwise.errors import LabelwiseError
from labelwise.runtime import ranks, script, signals
from labelwise.runtime.devices import choose_device, count_devices
from labelwise.runtime.host import keep_freed_memory

Job = Callable[[], None]


def run_on_devices(job: Job, settings: Settings) -> None:
    """Run `job`, which must pickle, once on each device of this node. A failure on one ends them all."""
    trainer = settings.trainer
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
        definitions = script.packed_definitions(flat(settings.plain()).values())
        _spawn(partial(_with_definitions, definitions, job), kind, devices, trainer.num_nodes)


def _with_definitions(definitions: bytes, job: Job) -> None:
    script.adopt_definitions(definitions)
    job()


def is_first_node() -> bool:
    """Whether this process, outside `run_on_devices`, is the one that writes."""
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "NODE_RANK", "SLURM_NODEID"))


def _meeting_place(nodes: int) -> dict[str, str]:
    """The first node's address and port and this node's rank, under torchrun's names."""
    given, local = os.environ, LightningEnvironment()
    if nodes == 1 or {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= given.keys():
        address, port, node = local.main_address, local.main_port, local.node_rank() if nodes > 1 else 0
    elif "SLURM_NODEID" in given and int(given.get("SLURM_NTASKS", nodes)) == nodes:
        # Not through an instance of SLURMEnvironment, which refuses a plain `srun --nodes=2`.
        first = SLURMEnvironment.resolve_root_node_address(given["SLURM_NODELIST"])
        address, node = given.get("MASTER_ADDR", first), int(given["SLURM_NODEID"])
        port = int(given.get("MASTER_PORT") or 15_000 + int(given["SLURM_JOB_ID"]) % 10_000)
    else:
        raise LabelwiseError(
            f"{nodes} nodes need one Slurm task a node, or MASTER_ADDR, MASTER_PORT and NODE_RANK."
        )
    return {"MASTER_ADDR": address, "MASTER_PORT": str(port), "GROUP_RANK": str(node)}


def _spawn(job: Job, kind: str, devices: int, nodes: int) -> None:
    node = _meeting_place(nodes) | {"WORLD_SIZE": str(devices * nodes), "LOCAL_WORLD_SIZE": str(devices)}
    errors, stop_signals = multiprocessing.get_context("spawn").SimpleQueue(), signals.stop_signals()
    with script.not_run_again():
        started = spawn(_start_rank, (job, kind, node, stop_signals, errors), devices, join=False)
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


def _start_rank(local: int, job: Job, kind: str, node: dict[str, str], stops: list[int], errors: Any) -> None:
    rank = int(node["GROUP_RANK"]) * int(node["LOCAL_WORLD_SIZE"]) + local
    os.environ.update(node, LOCAL_RANK=str(local), RANK=str(rank))
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Torch sends it when the parent dies.
    if signal.SIGTERM not in stops:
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
