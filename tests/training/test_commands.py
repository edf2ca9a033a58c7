import re

import numpy as np
import pytest
from PIL import Image

from mfsr import UnrolledNetwork
from mfsr.cli import evaluate, train
from mfsr.data_gen.patterns import printed_scene
from mfsr.io.dataset import Dataset
from mfsr.kernels.device import CPU
from mfsr.training import comparison

pytest.importorskip("matplotlib")
pytest.importorskip("skimage")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_fine_tune_a_shipped_model_into_type_b_and_score_it(dataset, capsys):
    assert train.main([str(dataset), "--start", "linescan-a", "--type", "b", "--iterations", "2"]) == 0
    assert "Update 2 of 2: validation PSNR" in capsys.readouterr().out
    assert [run["type"] for run in UnrolledNetwork.load("model.h5").history][-2:] == ["A", "B"]
    assert Image.open("model.training.png").width > 1000

    assert evaluate.main([str(dataset), "--method", "average", "--method", "model.h5"]) == 0
    average, ours = map(float, re.findall(r"(?:average|model\.h5) +\| ([\d.]+)", capsys.readouterr().out))
    assert ours > average + 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--start linescan-c", "needs colour"),
        ("--start linescan-a --type C", "cannot start"),
        ("--start linescan-a --steps 3", "--steps cannot be used"),
        ("--start nothing", "there is no nothing"),
        ("--size 4", "size odd"),
        ("-o model.pt", "name it .h5"),
    ],
)
def test_bad_options_cost_one_line(dataset, capsys, options, message):
    assert train.main([str(dataset), *options.split()]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_table_and_figures_from_a_folder(tmp_path, capsys, rng):
    (tmp_path / "scans").mkdir()
    Image.fromarray((255 * printed_scene(rng, "microtext", 200, 3)).astype(np.uint8)).save("scans/text.png")
    assert evaluate.main(["scans", "--patches", "9", "--size", "32", "-o", "out"]) == 0
    cells = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert [cell.strip() for cell in cells[0][1::2]] == ["tilt-1.15 PSNR", "tilt-1.75 PSNR"]
    psnr = {row[0].strip(): float(row[3]) for row in cells[2:]}
    assert min(psnr["linescan-a"], psnr["linescan-b"]) > max(psnr["tv"], psnr["tgv"]) > psnr["average"]
    assert psnr["colour: linescan-c"] > psnr["colour: tv, per channel"] > psnr["colour: average"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"figure-{n}.png" for n in (3, 4, 5)]


def test_no_weight_on_a_fine_ladder_beats_the_tv_of_the_table(dataset):
    with Dataset(dataset) as data:
        sample = comparison.Sample.read(data, 0, CPU)
    grid = comparison.Grid(sample.imaging)
    good, start = grid.keep(CPU.full(sample.frames.shape[1:], 1)), CPU.full((1, *grid.shape), 0.5)

    def error(image):
        return ((image.clip(0, 1) - sample.truth)[:, 8:-8, 8:-8] ** 2).mean()

    solvers = (comparison.VariationSolver(grid.model, weight=w, tolerance=1e-5) for w in np.geomspace(1e-4, 3e-3, 11))
    best = min(error(grid.crop(solver.solve(sample.frames, good, sample.noise, start))) for solver in solvers)
    assert error(comparison.reconstruct_sample("tv", sample)) < 1.02 * best
