"""Starting one process a device for a single job.

Lightning's own launcher reruns the command line, which would replay a whole sweep on every rank.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

import torch
import torch.distributed as dist
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.slurm import SLURMEnvironment

from labelwise.errors import LabelwiseError
from labelwise.runtime import ranks
from labelwise.runtime.devices import choose_accelerator
from labelwise.runtime.host import keep_freed_memory
from labelwise.training import signals

Job = Callable[[], None]


def run_on_devices(job: Job, trainer: dict[str, Any]) -> None:
    """Run `job`, which must pickle, once on each device of this node. A failure on one ends them all."""
    accelerator = choose_accelerator(trainer["accelerator"])
    devices, nodes = _count_devices(trainer["devices"], accelerator), trainer["num_nodes"]
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_WORLD_SIZE" in os.environ:  # Under torchrun
        _join(accelerator)
        job()
        ranks.wait_for_all()
    elif devices * nodes == 1:
        job()
    else:
        _spawn(job, accelerator, _environments(devices, nodes))


def is_first_node() -> bool:
    """Whether this process, outside `run_on_devices`, is the one that writes."""
    return all(os.environ.get(name, "0") == "0" for name in ("RANK", "NODE_RANK", "SLURM_NODEID"))


def _count_devices(devices: object, accelerator: str) -> int:
    present = {"cuda": torch.cuda.device_count(), "mps": 1}.get(accelerator)
    if devices == "auto":
        return present or 2
    if not isinstance(devices, int) or not 1 <= devices <= (present or devices):
        limit = f" up to the {present} here (CUDA_VISIBLE_DEVICES chooses which)" if present else ""
        raise LabelwiseError(f"trainer.devices={devices} must be auto or a count{limit}.")
    return devices


def _environments(devices: int, nodes: int) -> list[dict[str, str]]:
    under_slurm = "SLURM_NODEID" in os.environ and "NODE_RANK" not in os.environ
    if nodes > 1 and not under_slurm and not {"MASTER_ADDR", "MASTER_PORT", "NODE_RANK"} <= os.environ.keys():
        raise LabelwiseError(
            f"trainer.num_nodes={nodes} needs Slurm, or MASTER_ADDR, MASTER_PORT and NODE_RANK."
        )
    cluster = SLURMEnvironment(auto_requeue=False) if nodes > 1 and under_slurm else LightningEnvironment()
    node = cluster.node_rank() if nodes > 1 else 0
    shared = {
        "MASTER_ADDR": cluster.main_address,
        "MASTER_PORT": cluster.main_port,
        "WORLD_SIZE": devices * nodes,
        "LOCAL_WORLD_SIZE": devices,
        "GROUP_RANK": node,
    }
    each = [shared | {"LOCAL_RANK": local, "RANK": node * devices + local} for local in range(devices)]
    return [{name: str(value) for name, value in environment.items()} for environment in each]


def _spawn(job: Job, accelerator: str, environments: list[dict[str, str]]) -> None:
    context = multiprocessing.get_context("spawn")
    errors = context.SimpleQueue()
    stop_signals = signals.stop_signals()
    processes = [
        context.Process(target=_run_rank, args=(job, accelerator, environment, stop_signals, errors))
        for environment in environments
    ]
    received: list[int] = []

    def forward(number: int) -> None:
        received.append(number)
        for process in processes:
            if process.pid and process.exitcode is None:
                os.kill(process.pid, number)

    try:
        for process in processes:
            process.start()
        with signals.handling(stop_signals, forward):
            failed = _first_failure(list(processes))
    finally:
        for process in processes:
            if process.is_alive():
                process.kill()
                process.join()
    if received:
        raise signals.Stopped(received[0])
    if not errors.empty():
        raise errors.get()
    if failed is not None:
        raise LabelwiseError(
            f"One of the job's processes died with status {failed.exitcode}, so the others were stopped. "
            "The same command resumes from the last checkpoint."
        )


def _first_failure(running: list[BaseProcess]) -> BaseProcess | None:
    while running:
        # A dead rank's data workers hold its sentinel open, so the wait alone would miss it.
        wait([process.sentinel for process in running], timeout=0.5)
        for process in [process for process in running if process.exitcode is not None]:
            if process.exitcode:
                # The first rank may still be recording the failure that they all met.
                running[0].join(timeout=10)
                return process
            running.remove(process)
    return None


def _run_rank(
    job: Job, accelerator: str, environment: dict[str, str], stop_signals: list[int], errors: Any
) -> None:
    os.environ.update(environment)
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if signal.SIGTERM not in stop_signals:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_die_with_parent, daemon=True).start()
    _join(accelerator)
    try:
        job()
    except LabelwiseError as error:
        errors.put(error)
        sys.exit(2)
    ranks.wait_for_all()
    dist.destroy_process_group()


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _join(accelerator: str) -> None:
    if not dist.is_initialized():
        if accelerator == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if accelerator == "cuda" else "gloo")
