import json
import subprocess
import sys

import h5py
import numpy as np
import pytest

from mfsr import Trainer, UnrolledNetwork
from mfsr.io.dataset import Dataset, write_dataset
from mfsr.io.model_file import read_checkpoint
from mfsr.kernels.device import to_host
from mfsr.training import Diverged
from mfsr.training.courses import ScanCourse
from mfsr.training.optimisers import OPTIMISERS, Clock

from ..conftest import ROOT

SMALL = {"steps": 3, "filters": 8, "size": 3}


def trainer(dataset, kind="A", **settings):
    return Trainer(UnrolledNetwork(kind, **SMALL), dataset, device="cpu", **{"iterations": 40} | settings)


def assert_same(one, other):
    assert one.history == other.history
    for name, values in one.parameters.items():
        np.testing.assert_array_equal(values, other.parameters[name])


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_training_improves_the_network_and_records_how(dataset, optimiser):
    run = trainer(dataset, "B", optimiser=optimiser, rate=4)
    trained = run.train()
    assert run.validate(trained) == max(psnr for _, psnr in run.curve) > run.curve[0][1] + 0.2
    (record,) = trained.history
    assert (record["settings"]["optimiser"], record["dataset"]["sizes"]["train"]) == (optimiser, 32)
    assert str(dataset.parent) not in json.dumps(record)
    assert trained.domain.noise == pytest.approx(2 / 255)
    assert trained.domain.psf == ([0.6, 0.5], [0.6, 0.5])


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_updates_keep_the_constraints(optimiser, device, rng):
    theta, memory = UnrolledNetwork("B", **SMALL).on(device).parameters, {}
    slopes = {name: device.asarray(rng.standard_normal(values.shape) + 1) for name, values in theta.items()}
    for iteration in (1, 2):
        theta, memory = OPTIMISERS[optimiser](
            theta, memory, lambda _: slopes, Clock(iteration, iteration, 300), ScanCourse.space
        )
    theta = {name: to_host(values) for name, values in theta.items()}
    assert theta["lambdas"].min() == 0
    np.testing.assert_allclose(theta["filters"].mean(axis=(2, 3, 4)), 0, atol=1e-6)
    for name in ("filters", "data_filters"):
        np.testing.assert_allclose((theta[name] ** 2).sum(axis=(2, 3, 4)), 1, atol=1e-5)
    assert abs(theta["data_filters"].mean(axis=(2, 3, 4))).max() > 0.01


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_an_interrupted_run_resumes_to_the_same_bits(dataset, tmp_path, optimiser):
    def interrupt(stage, fraction):
        if fraction > 0.55:
            raise KeyboardInterrupt

    output, fractions = tmp_path / "model.h5", []
    with pytest.raises(KeyboardInterrupt):
        trainer(dataset, optimiser=optimiser).train(output, interrupt)
    with pytest.raises(ValueError, match="another dataset, network or settings"):
        trainer(dataset, optimiser=optimiser, seed=1).train(output)
    trainer(dataset, optimiser=optimiser).train(output, lambda stage, fraction: fractions.append(fraction))
    assert fractions[0] > 0.55
    assert_same(UnrolledNetwork.load(output), trainer(dataset, optimiser=optimiser).train())
    assert list(tmp_path.iterdir()) == [output]


def test_a_killed_run_resumes_to_the_same_bits(dataset, tmp_path):
    output = tmp_path / "model.h5"
    script = f"""
import os, mfsr.training.trainer
mfsr.training.trainer._CHECKPOINT_SECONDS = 0
run = mfsr.Trainer(mfsr.UnrolledNetwork(**{SMALL}), {str(dataset)!r}, device="cpu", iterations=40)
run.train({str(output)!r}, lambda stage, fraction: fraction > 0.3 and os.kill(os.getpid(), 9))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode
    assert read_checkpoint(tmp_path / "model.checkpoint.h5")[1]["iteration"] == 13
    assert_same(trainer(dataset).train(output), trainer(dataset).train())


@pytest.mark.parametrize(("rate", "reason"), [(3e3, "PSNR fell"), (1e38, "no longer finite")])
def test_a_diverging_run_stops_and_keeps_its_best_state(dataset, tmp_path, rate, reason):
    run = trainer(dataset, rate=rate)
    with pytest.raises(Diverged, match=reason):
        run.train(tmp_path / "model.h5")
    assert run.curve[-1][0] < 40
    assert run.validate(UnrolledNetwork.load(tmp_path / "model.h5")) == max(psnr for _, psnr in run.curve)


def test_measured_samples_with_a_psf_each_and_no_validation_split(dataset, tmp_path):
    with Dataset(dataset) as source, write_dataset(tmp_path / "own.h5", data_range=4095) as own:
        batch = source.read("train", range(4))
        for k in range(4):
            own.add(4095 * batch.frames[k, 0], 4095 * batch.truth[k, 0], batch.motion[k], 0.5 + k / 50, 30)
    run = trainer(tmp_path / "own.h5", rate=4)
    assert run.train().domain.psf == ([0.5, 0.5], [0.56, 0.56])
    assert run.curve[-1][1] > run.curve[0][1] + 0.2


def test_what_cannot_be_trained_is_refused(dataset):
    with pytest.raises(ValueError, match="needs colour"):
        trainer(dataset, "C")
    with pytest.raises(ValueError, match="scale 2, the network for 3"):
        Trainer(UnrolledNetwork(scale=3), dataset)
    with pytest.raises(ValueError, match="optimiser must be one of adam, iipg"):
        trainer(dataset, optimiser="sgd")
    with pytest.raises(ValueError, match="would replace an input"):
        trainer(dataset).train(dataset)


def test_frozen_files_still_read():
    network = UnrolledNetwork.load(ROOT / "tests/samples/model-v1.h5")
    assert (network.kind, network.domain.scale, network.history[0]["settings"]["iterations"]) == ("B", 2, 4)
    assert network.parameters["filters"].shape == (1, 2, 1, 3, 3)
    groups, facts = read_checkpoint(ROOT / "tests/samples/checkpoint-v1.h5")
    assert (sorted(groups), facts["iteration"]) == (["best", "memory", "parameters"], 1)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.attrs.modify("version", 2), "version is 2"),
        (lambda file: file.attrs.modify("format", "mfsr-dataset"), "not an mfsr model"),
        (lambda file: file["lambdas"].write_direct(np.full(3, np.nan)), "NaN"),
        (lambda file: (file.pop("linear"), file.create_dataset("linear", (3, 5), "f4")), "disagree"),
    ],
)
def test_a_bad_model_file_is_named(tmp_path, damage, message):
    UnrolledNetwork(**SMALL).save(path := tmp_path / "bad.h5")
    with h5py.File(path, "r+") as file:
        damage(file)
    with pytest.raises(ValueError, match=rf"bad\.h5: .*{message}"):
        UnrolledNetwork.load(path)
