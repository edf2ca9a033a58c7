"""The manual's code runs, its links lead somewhere, and it names all that is public."""

import re
import runpy
import shlex
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from string import Template

import pytest

import mfsr
from mfsr import io, kernels
from mfsr.kernels.device import why_no_cuda

from .conftest import ROOT
from .stand_ins import provide, variables

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
# Of an option that is given twice, the last counts.
QUICKLY = {"mfsr.data_gen": ["--samples", "40", "--size", "32"], "mfsr.train": ["--iterations", "1", "--batch", "1"]}
SHORTENED = {r"iterations=\d+": "iterations=1", r"--workers \d+": "--workers 1"}
SCHEDULER = r"tcp://[\w.:-]+"
PEERS = ("cv2", "pylops", "torch")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def run_commands(code, monkeypatch):
    """Run mfsr's own commands, in this process. Installing and benchmarking are left out."""
    settings = {}
    for line in re.sub(r" \[-.*\]", "", code).splitlines():  # a synopsis runs without its options
        words = shlex.split(Template(line).safe_substitute(settings), comments=True)
        if len(words) == 1 and "=" in words[0]:
            settings.update([words[0].split("=", 1)])
        module, *arguments = (words[2:] if words[:2] == ["python", "-m"] else words) or [""]
        if module.partition(".")[0] == "mfsr":
            for word in arguments:
                provide(word)
            monkeypatch.setattr(sys, "argv", [module, *arguments, *QUICKLY.get(module, ())])
            with pytest.raises(SystemExit) as ended:
                runpy.run_module(module, run_name="__main__")
            assert ended.value.code == 0, line


def run_python(code, names, number):
    if any(re.search(rf"\b{peer}\b", code) and not find_spec(peer) for peer in PEERS):
        return
    if re.search(r"cupy|cuda", code) and why_no_cuda():
        return
    for word in re.findall(r'"([^"\n]+)"', code):
        provide(word)
    (path := Path(f"block_{number}.py")).write_text(code)  # a kernel needs a source file
    exec(compile(code, path.absolute(), "exec"), names)


@pytest.mark.parametrize("page", [page for page in PAGES if {"python", "sh"} & set(dict(blocks(page)))])
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "".join(code for _, code in blocks(page))
    names, changes = {"__name__": "manual", **variables(text)}, dict(SHORTENED)
    with ExitStack() as stack:
        if re.search(SCHEDULER, text):
            from mfsr.cli.cluster import connected

            names["distributed"] = pytest.importorskip("distributed")
            changes[SCHEDULER] = stack.enter_context(connected(None, 1)).scheduler.address
        for number, (language, code) in enumerate(blocks(page)):
            for pattern, shorter in changes.items():
                code = re.sub(pattern, shorter, code)
            if language == "sh":
                run_commands(code, monkeypatch)
            elif language == "python":
                run_python(code, names, number)


def test_the_sample_files_load(tmp_path):
    for language in ("json", "toml"):
        (tmp_path / language).write_text(dict(blocks("files.md"))[language])
    assert io.load_motion(tmp_path / "json")[0].shape == (2, 2, 3)
    assert mfsr.LineScanRig.load(tmp_path / "toml").name == "press 2"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", PAGES[page].read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], (target, anchor)


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES["README.md"].read_text())) == set(PAGES) - {"README.md"}


@pytest.mark.parametrize(("module", "page"), [(mfsr, "api.md"), (io, "api.md"), (kernels, "kernels.md")])
def test_the_reference_has_every_public_name(module, page):
    assert set(module.__all__) <= set(re.findall(r"`(?:\w+\.)?(\w+)", PAGES[page].read_text()))
