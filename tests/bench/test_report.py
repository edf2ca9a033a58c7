import json

import numpy as np
import pytest
from typer.testing import CliRunner

from bench.__main__ import app
from bench.report import Figure, Section, show, write_json


@pytest.mark.parametrize(("value", "met"), [(0.9, False), (1, True), (2, True), (2.1, False), (np.nan, False)])
def test_a_target_is_met_only_within_its_range(value, met):
    assert Figure("x", value, at_least=1, at_most=2).met is met
    assert Figure("x", value).met is None


def test_a_section_is_printed_and_written_as_strict_json(tmp_path, capsys):
    section = Section("Title", rows={"a": {"dB": np.float32(30.5)}}, figures=[Figure("lead", np.nan, at_least=0.3)])
    show(section)
    assert {"30.50", "nan", "0.3", "MISSED"} <= set(capsys.readouterr().out.split())
    write_json([section], tmp_path / "out.json")
    (record,) = json.loads((tmp_path / "out.json").read_text())
    assert record["rows"] == {"a": {"dB": 30.5}}
    assert (record["figures"][0]["value"], record["figures"][0]["met"]) == (None, False)


@pytest.mark.parametrize("part", ["burst", "cameraman", "binned", "probav", "stress"])
def test_a_part_without_its_data_is_skipped(tmp_path, part):
    result = CliRunner().invoke(app, [part, "--data", str(tmp_path)])
    assert result.exit_code == 0
    assert f"Skipped {part}" in result.output


@pytest.mark.parametrize(
    "arguments",
    [
        ["nothing"],
        ["cameraman", "nothing"],
        ["all", "grey"],
        ["compare", "a.json"],
        ["show", __file__],
        ["--chart", "a.doc"],
    ],
)
def test_an_unknown_name_is_a_usage_error(arguments):
    assert CliRunner().invoke(app, arguments).exit_code == 2


def test_saved_runs_are_shown_compared_and_drawn(tmp_path):
    pytest.importorskip("matplotlib")
    figures = [Figure("lead", 3.0, "x", at_least=2), Figure("lag", np.nan, at_most=1), Figure("count", 0, at_most=0)]
    for name, ours in (("old", 0.004), ("new", 0.002)):
        seconds = {"warp / usual / mfsr": ours, "warp / usual / OpenCV": 0.01, "blur / usual / mfsr": 1.0}
        timings = {case: {"seconds": value} for case, value in seconds.items()}
        write_json([Section("Kernels", "", {"warp": {"ms": 1000 * ours}}, figures, timings)], tmp_path / name)
    old, new, chart = (str(tmp_path / name) for name in ("old", "new", "chart.png"))
    shown = CliRunner().invoke(app, ["show", old, new, "--markdown", "--chart", chart]).output
    assert "| warp | 2.00 |" in shown and "4.00" not in shown and "2 of 3 met" in shown
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    compared = CliRunner().invoke(app, ["compare", old, new, "--markdown"]).output
    assert "| warp / usual | 4.00 | 2.00 | 2.00 |" in compared and "blur" not in compared
