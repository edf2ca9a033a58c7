"""The burst network's steps, its backward pass, and its training."""

import re

import numpy as np
import pytest
from scipy import ndimage

import mfsr
from mfsr import BurstNetwork, ImagingModel, Trainer
from mfsr.cli import evaluate
from mfsr.cli.train import main
from mfsr.data_gen.dataset import generate_dataset
from mfsr.imaging.motion import compose, shift, zoom
from mfsr.io.dataset import Dataset
from mfsr.kernels.device import CPU, to_host
from mfsr.methods.spectrum import blur_powers
from mfsr.methods.unrolled.burst import error_clues
from mfsr.methods.unrolled.evidence import Evidence, Findings
from mfsr.training import burst_backward, burst_samples
from mfsr.training.courses import BurstCourse

from ..bursts import burst, score
from ..conftest import ROOT

SMALL = {"steps": 2, "filters": 6, "state": 3}


def small_case(rng, device=CPU, dtype=np.float64, shape=(6, 8)):
    network = BurstNetwork(**SMALL)
    network.parameters = {k: v + 0.05 * rng.standard_normal(v.shape) for k, v in network.parameters.items()}
    size = shape[0] // 2, shape[1] // 2
    model = ImagingModel(compose(zoom(2), shift(rng.uniform(-0.5, 0.5, (2, 3, 2)))), size, 0.3)
    arrays = rng.random((2, 3, *size)), rng.uniform(50, 150, (2, 3, *size)), rng.random((2, *shape))
    arrays = (device.asarray(array, dtype) for array in (*arrays, rng.uniform(0.005, 0.02, (2, *shape))))
    found = Findings(*arrays, np.array([70, 80.0]), *rng.uniform(0.5, 1, (5, 2)))
    return network.on(device, dtype), Evidence(model, blur_powers(model, device), found), found


def test_the_evidence_is_what_its_description_says(rng):
    _, evidence, found = small_case(rng, shape=(20, 24))

    def blur(images, sigma):
        return ndimage.gaussian_filter(images, sigma, axes=(1, 2))

    base, precision = blur(found.mean, 2.1), found.precision[:, None, None]
    octave, share = base - blur(base, 4.2), blur(evidence.model.spread(found.weights), 2) / precision
    contrast = np.sqrt(blur((found.mean - base) ** 2 + octave**2 / 4, 2.1) + 1 / (share * precision))
    doubt = np.sqrt(blur(found.variance, 1))
    features = octave / contrast, np.log(contrast * precision**0.5) - 1.5, np.log(doubt / contrast) + 1, np.log(share)
    np.testing.assert_allclose([evidence.base, evidence.contrast, evidence.doubt], [base, contrast, doubt])
    np.testing.assert_allclose(evidence.features, np.stack(features, axis=1), atol=1e-12)


def test_the_steps_match_their_equations_in_dense_matrices(rng):
    network, evidence, _ = small_case(rng)
    theta, shape, result = network.parameters, evidence.start.shape[1:], network.run(evidence)[0]
    impulses = np.eye(np.prod(shape)).reshape(-1, 1, *shape).repeat(2, axis=1)
    matrices = np.array([evidence.model.forward(impulse) for impulse in impulses]).reshape(len(impulses), 2, -1)
    centres = np.linspace(-4, 4, theta["weights"].shape[-1])
    for n, camera in enumerate(matrices.transpose(1, 2, 0)):
        state, doubt, weights = np.zeros((3, *shape)), evidence.doubt[n], evidence.weights[n].ravel()
        for t in range(2):
            image = evidence.start[n] + doubt * state[0]
            damping = np.exp(theta["damping"][t] @ evidence.conditions[n]) * evidence.precision[n]
            pull = (camera.T @ (weights * (evidence.frames[n].ravel() - camera @ image.ravel()))).reshape(shape)
            way = np.fft.irfft2(np.fft.rfft2(pull) / (evidence.spectrum[n] + damping))
            step = way * (pull * way).sum() / (weights @ (camera @ way.ravel()) ** 2 + damping * (way**2).sum())
            detail = (image - evidence.base[n]) / evidence.contrast[n]
            inputs = [*state, *evidence.features[n], detail, step / doubt, np.ones(shape)]
            state = np.einsum("j,cjf,fhw->chw", evidence.conditions[n], theta["mix"][t], inputs)
            responses = mfsr.kernels.filter_bank(state, theta["filters"][t])
            bumps = np.exp(-0.5 * ((responses[..., None] - centres) / (centres[1] - centres[0])) ** 2)
            active = (
                np.einsum("khwj,kj->khw", bumps, theta["weights"][t]) + theta["linear"][t][:, None, None] * responses
            )
            state = state + mfsr.kernels.filter_bank_adjoint(active, theta["filters"][t])
        np.testing.assert_allclose(result[n], evidence.start[n] + doubt * state[0], atol=1e-9)


def test_every_gradient_matches_finite_differences(bursts, rng):
    network = small_case(rng)[0]
    with Dataset(bursts[1]) as dataset:
        lesson = BurstCourse(network).lesson(dataset, "train", np.arange(2), rng)
    gradients = lesson.loss_and_gradients(network, "rms")[1]
    assert set(gradients) == set(network.parameters)
    for name in set(gradients) - {"error_bars"}:
        values = network.parameters[name]
        direction = 1e-6 * rng.standard_normal(values.shape)
        moved = (network.replace(parameters=network.parameters | {name: values + s * direction}) for s in (1, -1))
        ahead, behind = (lesson.loss_and_gradients(each, "rms")[0] for each in moved)
        assert (gradients[name] * direction).sum() == pytest.approx((ahead - behind) / 2, rel=1e-5), name


def test_the_error_bars_follow_their_quantile_loss(rng):
    network, evidence, _ = small_case(rng)
    state = network.run(evidence)[1]
    error, share = 0.2 * rng.standard_normal((2, 6, 8)), rng.random((2, 6, 8))
    direction = 1e-7 * rng.standard_normal(network.parameters["error_bars"].shape)

    def loss(sign):
        moved = network.replace(parameters={"error_bars": network.parameters["error_bars"] + sign * direction})
        beyond = np.log(np.abs(error) / moved.error_bound(evidence, error_clues(evidence, state)))
        return (share * np.maximum(0.95 * beyond, -0.05 * beyond)).sum() / 2

    gradient = burst_backward.error_bars_gradient(network, evidence, state, error, share)
    assert (gradient * direction).sum() == pytest.approx((loss(1) - loss(-1)) / 2, rel=1e-5)


def test_float32_on_any_device_agrees_with_float64(device):
    results = []
    for place in ((device, np.float32), (CPU, np.float64)):
        (network, evidence, _), tape = small_case(np.random.default_rng(0), *place), []
        image = network.run(evidence, tape)[0]
        results.append({"image": image} | burst_backward.backward(network, evidence, tape, image))
    for name, exact in results[1].items():
        np.testing.assert_allclose(to_host(results[0][name]), exact, atol=2e-4 * np.abs(exact).max(), err_msg=name)


def test_a_crop_is_a_problem_of_its_own(bursts, rng, monkeypatch):
    monkeypatch.setattr(burst_samples, "_CROP", 32)
    with Dataset(bursts[0]) as dataset:
        samples = [burst_samples.solved(dataset, "train", number, CPU) for number in range(16)]
    evidence, truth, scored, units = burst_samples.cropped(samples, CPU, np.float32, rng)
    misfit = evidence.weights * (evidence.model.forward(evidence.start) - evidence.frames) ** 2
    assert 0.5 < np.median(misfit.sum(axis=(1, 2, 3)) / (evidence.weights > 0).sum(axis=(1, 2, 3))) < 1.3
    errors = (((evidence.start - truth) / units[0]) ** 2 * scored).sum(axis=(1, 2)) / scored.sum(axis=(1, 2))
    assert np.median(errors) == pytest.approx(1, abs=0.3)


def test_training_on_several_datasets_improves_the_network_and_resumes_to_the_same_bits(bursts, tmp_path):
    def trainer():
        return Trainer(BurstNetwork(**SMALL), bursts, iterations=60, batch=4, rate=3, device="cpu")

    def interrupt(stage, fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    whole = trainer()
    trained = whole.train()
    assert whole.validate(trained) > whole.curve[0][1] + 0.05
    assert trained.domain.scales == [2, 3]
    with pytest.raises(KeyboardInterrupt):
        trainer().train(tmp_path / "model.h5", interrupt)
    trainer().train(tmp_path / "model.h5")
    for name, values in BurstNetwork.load(tmp_path / "model.h5").parameters.items():
        np.testing.assert_array_equal(values, trained.parameters[name])


def test_an_epoch_takes_each_sample_of_each_dataset_once(bursts):
    trainer = Trainer(BurstNetwork(**SMALL), bursts, batch=3)
    taken = [(epoch, dataset.scale, n) for epoch, dataset, numbers in map(trainer._samples, range(9)) for n in numbers]
    assert sorted(taken) == [(0, 2, n) for n in range(16)] + [(0, 3, n) for n in range(8)]


def test_the_command_fine_tunes_the_shipped_model_for_reconstruct(bursts, tmp_path, capsys):
    model, shot = tmp_path / "own.h5", burst(160)
    assert main([str(bursts[0]), "--start", "burst", "--iterations", "2", "--rate", "0.01", "-o", str(model)]) == 0
    assert "type burst" in capsys.readouterr().out
    own, shipped = (mfsr.reconstruct(shot.frames, psf=0.5, model=each) for each in (model, "burst"))
    assert "Model own" in own.summary()
    assert score(own.image, shot) == pytest.approx(score(shipped.image, shot), abs=0.1)


def test_evaluating_bursts_scores_the_burst_model(tmp_path, capsys):
    generate_dataset(tmp_path / "test.h5", burst=6, samples=2, size=40, splits=(0, 0, 1))
    assert evaluate.main([str(tmp_path / "test.h5"), "-o", str(tmp_path)]) == 0
    scores = dict(re.findall(r"\| (\w+) +\| ([\d.]+)", capsys.readouterr().out))
    assert float(scores["burst"]) > float(scores["vb"]) > float(scores["average"])


def test_the_frozen_model_still_gives_its_result(rng):
    network = BurstNetwork.load(ROOT / "tests/samples/model-burst-v1.h5")
    assert (network.domain.scales, network.history[0]["settings"]["optimiser"]) == ([2], "soap")
    evidence = small_case(rng)[1]
    assert np.std(network.on(CPU, np.float64).run(evidence)[0] - evidence.start) == pytest.approx(
        0.0810556227, rel=1e-6
    )
