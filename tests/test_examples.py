import re
import runpy

from .conftest import ROOT


def printed(name, capsys):
    runpy.run_path(ROOT / "examples" / name)
    return capsys.readouterr().out


def test_burst(capsys):
    error, expected = map(float, re.search(r"Error (\S+) rms; expected (\S+)", printed("burst.py", capsys)).groups())
    assert error < expected < 4 * error  # a drawing is the scene for which the bars are widest


def test_line_scan(capsys):
    assert re.search(r"Method learned.*ran at 10[01]\.\d+%", printed("line_scan.py", capsys), re.DOTALL)


def test_analysis(capsys):
    mismatch, psnr = map(float, re.search(r"Dot test (\S+)\nPSNR (\S+)", printed("analysis.py", capsys)).groups())
    assert mismatch < 1e-12
    assert psnr > 19
