"""Every example in the manual runs. The blocks of one page share their variables."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


# The topics are those of Python's own manual, so whether the chains agree depends on its version.
@pytest.mark.filterwarnings("ignore:The chains found different topics:finetti.ConvergenceWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page_runs_and_its_links_hold(page):
    text, variables = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, page.name, "exec"), variables)
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_main_job_prints_intervals_and_saves_a_plot(capsys):
    runpy.run_path(ROOT / "examples" / "diabetes.py")
    _, _, _, low, high, _ = re.findall("^median .*", capsys.readouterr().out, re.M)[0].split()
    # The patients' own median is 140.5.
    assert 120 < float(low) < 140.5 < float(high) < 160
    assert Path("diabetes.png").read_bytes().startswith(b"\x89PNG")
