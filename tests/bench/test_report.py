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


@pytest.mark.parametrize("arguments", [["nothing"], ["cameraman", "nothing"], ["all", "grey"]])
def test_an_unknown_name_is_a_usage_error(arguments):
    assert CliRunner().invoke(app, arguments).exit_code == 2
