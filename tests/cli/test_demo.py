import re

from mfsr.io import read_frames


def test_demo_beats_bicubic_and_its_suggestion_works(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    printed = run("demo")
    bicubic, ours = (float(re.search(rf"{name}: ([\d.]+) dB", printed)[1]) for name in ("Bicubic", "mfsr"))
    assert ours > bicubic + 2
    count, rows, cols = read_frames("mfsr-demo/frames.tif").shape
    assert count == 8
    assert read_frames("mfsr-demo/comparison.png").shape[1] > 4 * rows

    run(printed.splitlines()[-1].strip().removeprefix("mfsr") + " --method average")
    assert read_frames("mfsr-demo/sharp.png").shape == (1, 2 * rows, 2 * cols)


def test_line_scan_demo_uses_a_trained_model_and_beats_tv(tmp_path, monkeypatch, run):
    monkeypatch.chdir(tmp_path)
    printed = run("demo --line-scan")
    average, tv, ours = (float(re.search(rf"{name}: ([\d.]+) dB", printed)[1]) for name in ("Average", "TV", "mfsr"))
    assert ours > tv > average
    assert "linescan-" in run(printed.splitlines()[-1].strip().removeprefix("mfsr"))
