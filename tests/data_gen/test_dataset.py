from pathlib import Path

import numpy as np
import pytest

from mfsr import ImagingModel
from mfsr.cli.generate import main
from mfsr.data_gen import dataset as generating
from mfsr.data_gen.patterns import PATTERNS, with_defects
from mfsr.data_gen.scores import overlap
from mfsr.data_gen.sources import split_images
from mfsr.imaging.psf import gaussian_psf
from mfsr.io import write_image
from mfsr.io.dataset import SPLITS, Dataset


def generate(path, *images, **options):
    generating.generate_dataset(path, *images, **{"samples": 80, "size": 32} | options)
    with Dataset(path) as dataset:
        return dataset, {split: dataset.read(split) for split in SPLITS if dataset.sizes[split]}


@pytest.mark.parametrize("options", [{}, {"colour": True, "speed_error": 0.03}])
def test_frames_cover_their_truth_and_follow_from_it(tmp_path, options):
    dataset, splits = generate(tmp_path / "d.h5", **options)
    batch = splits["train"]
    assert dataset.sizes == {"train": 56, "validation": 8, "test": 16}
    assert set(batch.rig) == set(dataset.rigs) == {"tilt-1.75", "tilt-1.15"}
    for frames, truth, motion, psf, noise in zip(*list(vars(batch).values())[:5], strict=True):
        assert overlap(motion, dataset.frame_shape, dataset.shape).all()
        model = ImagingModel(motion, dataset.frame_shape, gaussian_psf(psf), dataset.shape)
        assert 0.7 * noise < (model.forward(truth) - frames)[..., 5:-5, 5:-5].std() < 1.5 * noise
    assert np.histogram2d(*(batch.motion[:, 0, :, 2].T / 2 % 1), 2, [(0, 1)] * 2)[0].min() > 5  # all phases


def test_the_seed_alone_decides_the_samples(tmp_path, monkeypatch):
    def frames(seed, threads):
        monkeypatch.setattr(generating, "THREADS", threads)
        return generate(tmp_path / "d.h5", samples=40, seed=seed)[1]["train"].frames

    np.testing.assert_array_equal(frames(1, 1), frames(1, 3))
    assert not np.array_equal(frames(1, 1), frames(2, 1))


def test_the_command_splits_a_folder_and_leaves_test_images_as_they_are(tmp_path, capsys):
    for number, name in enumerate(["a_1", "a_2", "a_3", "b_1", "b_2", "c"]):
        write_image(tmp_path / f"{name}.png", np.full((130, 150), 2500 + 100 * number, np.uint16))
    write_image(tmp_path / "tiny.png", np.zeros((9, 9), np.uint8))
    options = "--samples", "120", "--size", "32", "--generated", "0", "--rig", "tilt-1.15", "--blur-after-sampling"
    assert main([str(tmp_path), "-o", str(tmp_path / "d.h5"), *options]) == 0
    assert "tiny.png" in capsys.readouterr().out
    with Dataset(tmp_path / "d.h5") as dataset:
        assert dataset.blur_after_sampling
        train, validation, test = (dataset.read(split) for split in SPLITS)
    assert sorted("".join({name[0] for name in batch.source}) for batch in (train, validation, test)) == ["a", "b", "c"]
    assert set((test.truth * 4095).round().ravel()) <= {2800, 2900, 3000}
    assert train.truth.min() < 0.4 < 0.6 < train.truth.max()


def test_numbered_scans_of_one_name_are_split_by_file(rng):
    splits = split_images([Path(f"scan_{n}.png") for n in range(10)], np.array([0.7, 0.1, 0.2]), rng)
    assert [len(split) for split in splits] == [7, 1, 2]


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_is_ink_on_paper(rng, name):
    pattern = PATTERNS[name](rng, 200)
    assert (pattern.shape, pattern.dtype, pattern.min(), pattern.max()) == ((200, 200), np.float32, 0, 1)
    assert pattern.std() > 0.15


def test_defects_are_small_and_of_both_shades(rng):
    scene = np.repeat([0.2, 0.9], 200)[:, None, None] * np.ones((400, 1))
    change = with_defects(rng, scene) - scene
    assert (change.min(), change.max()) == pytest.approx((-0.7, 0.7))
    assert np.mean(np.abs(change) > 0.1) < 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone -o d.h5", "gone: no such folder"),
        (". -o d.h5", "holds no image"),
        ("-o d.png", "HDF5"),
        ("-o d.h5 --samples 0", "samples must be"),
        ("-o d.h5 --generated 0.5", "no images"),
        ("-o d.h5 --splits 0,0,0", "splits must be"),
        ("-o d.h5 --splits 1", "TRAIN,VALIDATION,TEST"),
        ("-o gone/d.h5", "no folder"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) != 0
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("scale", "size", "colour"), [(2, 32, False), (3, 40, True), (4, 48, False)])
def test_bursts_follow_from_their_truth_and_vary_in_all_else(tmp_path, scale, size, colour):
    dataset, splits = generate(tmp_path / "d.h5", burst=5, scale=scale, size=size, colour=colour, splits=(1, 0, 0))
    batch, ratios = splits["train"], []
    assert (dataset.scale, dataset.frame_count, dataset.channels) == (scale, 5, 3 if colour else 1)
    for frames, truth, motion, psf, noise in zip(*list(vars(batch).values())[:5], strict=True):
        model = ImagingModel(motion, dataset.frame_shape, gaussian_psf(psf), dataset.shape)
        ratios.append((model.forward(truth) - frames)[..., 4:-4, 4:-4].std() / noise)
    assert np.quantile(ratios, [0.1, 0.5, 0.7]) == pytest.approx(1, abs=0.15)  # the sharpest PSFs alias in the truth
    assert batch.noise.max() > 15 * batch.noise.min()
    assert batch.psf.max() > 2.5 * batch.psf.min()


def test_bursts_keep_to_a_range_of_psfs(tmp_path):
    assert main(["-o", str(tmp_path / "d.h5"), "--burst=3", "--psf=1.2,1.4", "--samples=16", "--size=32"]) == 0
    with Dataset(tmp_path / "d.h5") as dataset:
        assert dataset.attributes["psf_range"] == [1.2, 1.4]
        assert np.ptp(psf := dataset.read("train").psf) > 0.05
        assert psf == pytest.approx(1.3, abs=0.1001)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"burst": 0}, "frames at least 1"),
        ({"burst": 4, "scale": 9}, "scale must be"),
        ({"burst": 4, "rigs": ["tilt-1.75"]}, "for line scans"),
        ({"scale": 3}, "are for bursts"),
        ({"burst": 4, "psf": (0.6, 0.4)}, "least and the greatest"),
    ],
)
def test_options_of_scans_and_of_bursts_do_not_mix(tmp_path, options, reason):
    with pytest.raises(ValueError, match=reason):
        generate(tmp_path / "d.h5", **options)
