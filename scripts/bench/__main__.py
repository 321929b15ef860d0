"""Measure labelwise beside its baselines, and print a Markdown table. Linux only."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import archive
import asking_again
import beyond_memory
import exports
import labelling
import profile_of_tag
import rivals
import scale
import serving
import speed
import torch
from harness import Setting, apart, cpu_facts
from photos import write_photos

from labelwise.runtime.host import usable_cores

_TAGGING = (
    archive.tagging,
    archive.large_photos,
    rivals.runtimes,
    archive.busy_machine,
    asking_again.new_word,
)
PARTS = {
    part.__name__: part
    for part in (
        *(*_TAGGING, serving.one_image, profile_of_tag.profile),
        *(serving.prediction, speed.training, speed.probes, speed.scores, speed.losses, speed.start_up),
        *(scale.annotations, exports.readers, scale.workers, scale.evaluation, scale.growth),
        *(labelling.next_grid, beyond_memory.million_rows),
    )
}
FOR_A_CPU = {part.__name__ for part in (*_TAGGING, profile_of_tag.profile)}


def gpu_name() -> str | None:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else None


def cpu_name() -> str:
    facts = cpu_facts()
    has = [flag for flag in ("avx2", "avx_vnni", "avx512_vnni", "avx512_bf16") if flag in facts["flags"]]
    return f"{facts.get('model name', 'CPU')} (family {facts.get('cpu family')}; {', '.join(has)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", type=Path, help="a label table; by default, generated photos")
    parser.add_argument("--val", type=Path, help="its validation table")
    parser.add_argument(
        "--others", type=Path, nargs="+", default=[], help="more tables, to judge the runtimes' accuracy on"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--repeats", type=int, default=3, help="rates are medians over this many turns")
    parser.add_argument("--weights", choices=("pretrained", "random"), default="pretrained")
    parser.add_argument(
        "--steps", type=int, help="batches in a turn of training or tagging; prediction takes twice as many"
    )
    options = parser.parse_args()
    wanted = set(options.only) | ({"probes"} if "scores" in options.only else set())

    gpu = apart(gpu_name)
    backbone, batch_size, steps = ("resnet50.a1_in1k", 128, 100) if gpu else ("resnet18.a1_in1k", 16, 15)
    steps, wanted = options.steps or steps, wanted - FOR_A_CPU if gpu else wanted
    machine = f"{gpu or cpu_name()}, {usable_cores()} cores"
    print(f"{machine}, torch {torch.__version__}, {backbone}, batch {batch_size}\n")
    print("| Work | labelwise | Baseline | Result |\n|---|---|---|---|", flush=True)
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["LABELWISE_CACHE"] = str(scratch / "cache")
        table = options.table or write_photos(scratch / "photos", 2600, (300, 224))
        setting = Setting(
            table,
            options.val,
            options.others,
            backbone,
            batch_size,
            steps,
            options.repeats,
            scratch,
            options.weights,
            bool(gpu),
        )
        for part in (part for name, part in PARTS.items() if name in wanted):
            for row in part(setting):
                print(row, flush=True)


if __name__ == "__main__":
    main()
