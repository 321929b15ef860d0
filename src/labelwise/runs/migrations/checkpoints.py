"""Checkpoints. Version 2 is Lightning's own, and 3 names every scaler alike."""

from collections.abc import Callable

from labelwise.runs.checkpoints import State
from labelwise.runs.migrations.weights import with_scalers


def current(state: State, steps_per_epoch: int, rate_factor: Callable[[int], float]) -> State:
    version = state["format_version"]
    if version < 2:
        state = _from_version_1(state, steps_per_epoch, rate_factor)
    return state | {"state_dict": with_scalers(state["state_dict"])} if version < 3 else state


def _from_version_1(old: State, steps_per_epoch: int, rate_factor: Callable[[int], float]) -> State:
    """Version 1 counted steps alone. Lightning's counters, and the schedule's state, follow from them."""
    steps, groups = old["steps_done"], old["optimizer"]["param_groups"]
    epochs, batches = divmod(steps, steps_per_epoch)
    for group in groups:
        group.update(initial_lr=group["peak_lr"], lr=group["peak_lr"] * rate_factor(steps))

    def progress(begun: int, done: int, current: int | None = None) -> State:
        total = {"ready": begun, "started": begun, "processed": done, "completed": done}
        return {"total": total, "current": total if current is None else dict.fromkeys(total, current)}

    stepped = {part: {"ready": steps, "completed": steps} for part in ("total", "current")}
    optimizer = {"step": stepped, "zero_grad": stepped}
    loop = {
        "epoch_progress": progress(epochs + bool(batches), epochs),
        "epoch_loop.batch_progress": progress(steps, steps, batches) | {"is_last_batch": False},
        "epoch_loop.state_dict": {"_batches_that_stepped": steps},
        "epoch_loop.automatic_optimization.optim_progress": {"optimizer": optimizer},
    }
    moved = {f"network.{name}": f"network.scaling.{name}" for name in ("centre", "scale")}  # A probe's
    return {
        "pytorch-lightning_version": "2.6.0",
        "state_dict": {moved.get(name, name): value for name, value in old["weights"].items()},
        "loops": {"fit_loop": loop},
        "optimizer_states": [old["optimizer"]],
        "lr_schedulers": [{"last_epoch": steps, "_step_count": steps + 1, "lr_lambdas": []}],
        "callbacks": {"EpochHistory": {"rows": old["history"]}},
        "learner": {"steps_done": steps, "epoch_loss": old["epoch_loss"], "should_stop": False},
    }
