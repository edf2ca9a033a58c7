"""Tiles and batches on real Dask workers, on the loopback interface."""

import os
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import mfsr
from mfsr.cli.cluster import connected
from mfsr.imaging import frames as frames_module
from mfsr.io import write_image, write_stack
from mfsr.kernels import threads
from mfsr.methods.tiled import submit_to

from ..bursts import burst
from ..cli.conftest import refusal, run  # noqa: F401
from .conftest import RIG, TINY

QUICK = "--method average --psf 0.5 --noise 2"


@pytest.fixture(scope="module")
def client():
    with connected(None, 2) as client:
        yield client


@pytest.fixture
def items(tmp_path, monkeypatch):
    """A stack, a damaged file and a folder of frames, in a working folder that is not the workers'."""
    monkeypatch.chdir(tmp_path)
    frames = (255 * burst(192, frames=3).frames).astype(np.uint8)
    Path("in/c.1").mkdir(parents=True)
    write_stack("in/a.tif", frames)
    Path("in/b.tif").write_text("not an image")
    for k, frame in enumerate(frames):
        write_image(f"in/c.1/{k}.png", frame)


def test_a_local_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    listening = {c.laddr.ip for process in processes for c in process.net_connections() if c.status == "LISTEN"}
    assert listening == {"127.0.0.1"}


def test_a_task_keeps_to_one_thread(client):
    assert submit_to(client, threads.available).result() == 1


def test_arrays_are_sent_and_give_the_single_process_result(client, shot):
    here, there = (mfsr.reconstruct(shot.frames, uncertainty=True, memory=TINY, cluster=c) for c in (None, client))
    for name in ("image", "std", "valid", "noise"):
        np.testing.assert_allclose(getattr(there, name), getattr(here, name), atol=1e-4)


def test_workers_read_their_own_tiles(client, scan, small_tiles, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("scan.npy", scan)

    def read_no_more(stage, fraction):
        if stage == "solving":
            monkeypatch.setattr(frames_module.Frames, "load", None)

    here = mfsr.reconstruct(scan, rig=RIG)
    there = mfsr.reconstruct("scan.npy", rig=RIG, cluster=client, progress=read_no_more)
    np.testing.assert_allclose(there.image, here.image, atol=255 * 2e-5)


@pytest.mark.parametrize("clustered", [False, True])
def test_a_batch_goes_past_a_bad_item_and_later_skips_what_is_done(client, items, capsys, run, clustered):  # noqa: F811
    command = f"batch in/* -o out {QUICK}" + f" --cluster {client.scheduler.address}" * clustered
    assert mfsr.cli.main(command.split()) == 1
    printed = capsys.readouterr()
    assert "Wrote 2 to out; skipped 0 already there; 1 failed" in printed.out
    assert "Failed in/b.tif: " in printed.err
    run(f"reconstruct in/a.tif -o alone.tif {QUICK}")
    for name in ("a", "c.1"):
        np.testing.assert_allclose(mfsr.read_frames(f"out/{name}.tif"), mfsr.read_frames("alone.tif"), atol=1)

    Path("in/b.tif").write_bytes(Path("in/a.tif").read_bytes())
    Path("out/a.tif").write_text("left alone")
    assert "Wrote 1 to out; skipped 2 already there; 0 failed" in run(command)
    assert Path("out/a.tif").read_text() == "left alone"


def test_the_command_takes_a_schedulers_address(client, scan, tmp_path, run):  # noqa: F811
    write_stack(tmp_path / "scan.tif", scan)
    command = f"reconstruct {tmp_path}/scan.tif --rig {RIG} {QUICK} --memory {TINY} --dtype float32 -o {tmp_path}/"
    assert "on a Dask cluster" in run(f"{command}there.npy --cluster {client.scheduler.address}")
    run(f"{command}here.npy")
    np.testing.assert_allclose(np.load(tmp_path / "there.npy"), np.load(tmp_path / "here.npy"), atol=1e-3)


def test_a_job_survives_a_killed_worker(client, scan):
    victims = [psutil.Process(next(iter(client.run(os.getpid).values())))]

    def kill(stage, fraction):
        if fraction > 0.1 and victims:
            victims.pop().kill()

    there = mfsr.reconstruct(scan, rig=RIG, memory=TINY, cluster=client, progress=kill)
    assert not victims
    np.testing.assert_allclose(there.image, mfsr.reconstruct(scan, rig=RIG, memory=TINY).image, atol=255 * 2e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in/a.tif -o in", "would replace an input"),
        ("in/c.1 -o in/c.1", "among its frames"),
        ("in/a.tif a.npy -o out", "would both be written"),
        ("in/a.tif -o out --format gif", "cannot write this kind"),
        ("in/a.tif -o out --method magic", "method must be"),
        ("in/a.tif -o out --workers 1 --cluster tcp://127.0.0.1:1", "not both"),
    ],
)
def test_a_bad_batch_is_refused_before_any_work(items, refusal, arguments, message):  # noqa: F811
    assert message in refusal(f"batch {arguments}")
    assert not Path("out").exists()


def test_without_dask_the_extra_is_named(items, refusal, monkeypatch):  # noqa: F811
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install distributed" in refusal("reconstruct in/a.tif -o out.tif --workers 2")
