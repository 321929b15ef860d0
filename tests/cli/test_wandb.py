"""The real client, read back from the files that it wrote."""

import json
import os
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from commands import FEW_TREES, TINY, Command
from wandb.proto.wandb_internal_pb2 import Record

from labelwise.runs.folder import RunFolder

BLOCK, HEADER = 32_768, 7


def records(run):
    """A .wandb file is a LevelDB log of protocol buffers."""
    data, at, pending = max(run.path.glob("wandb/offline-run-*/*.wandb")).read_bytes(), HEADER, b""
    while at + HEADER <= len(data):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pending, at = pending + data[at + HEADER : at + HEADER + length], at + HEADER + length
        if kind in (1, 4):  # Whole, or the last piece
            yield Record.FromString(pending)
            pending = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged(run, kind):
    return [getattr(record, kind) for record in records(run) if record.HasField(kind)]


@pytest.fixture
def without_login(tmp_path):
    """No login, and a server on loopback that fails every request."""

    class Down(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests += 1
            self.send_error(503)

    with ThreadingHTTPServer(("127.0.0.1", 0), Down) as server:
        server.requests = 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        kept = {
            name: value for name, value in os.environ.items() if name not in ("WANDB_MODE", "WANDB_API_KEY")
        }
        yield (
            server,
            kept | {"HOME": str(tmp_path), "WANDB_BASE_URL": f"http://127.0.0.1:{server.server_port}"},
        )
        server.shutdown()


def test_a_sweep_logs_one_run_a_job_offline(tmp_path, without_login):
    server, environment = without_login
    sweep = [
        "recipe.optimizer=sgd",
        "recipe.backbone_lr=1e38,0.1",
        "ood=digits",
        "ood.images=9",
        FEW_TREES,
        "ood.gradients=false",
    ]
    command = ["train", "-m", *TINY, *sweep, "logger=wandb", f"hydra.sweep.dir={tmp_path / 'rates'}"]
    assert "wandb sync" in Command(*command, env=environment).finish()
    assert server.requests == 0

    diverged, finished = sorted(RunFolder.below(tmp_path / "rates"), key=lambda run: run.status)
    assert [logged(run, "exit")[0].exit_code for run in (diverged, finished)] == [1, 0]
    first, second = (logged(run, "run")[0] for run in (diverged, finished))
    assert first.run_id != second.run_id
    assert first.run_group == second.run_group == "rates"
    assert values(second.config.update)["recipe.backbone_lr"] == 0.1

    history = [values(row.item) for row in logged(finished, "history")]
    assert [row["epoch"] for row in history if "val/map" in row] == [0, 1]
    scores = sum(map(len, finished.metrics()["ood"].values()))
    assert (history[-1]["per_label.nrows"], history[-1]["ood.nrows"]) == (8, scores)
    assert history[-1]["gallery._type"] == "image-file"
    summary = values(item for record in logged(finished, "summary") for item in record.update)
    assert summary["val/micro_ap"] == finished.metrics()["val"]["micro_ap"]


def test_an_outage_does_not_end_training(tmp_path, without_login):
    server, environment = without_login
    environment |= {"WANDB_API_KEY": "0" * 40, "WANDB_INIT_TIMEOUT": "2"}
    output = Command(
        "train", *TINY, "logger=wandb", f"hydra.run.dir={tmp_path / 'run'}", env=environment
    ).finish()
    assert server.requests > 0
    assert "wandb cannot be reached" in output
    assert logged(RunFolder.finished(tmp_path / "run"), "exit")[0].exit_code == 0
