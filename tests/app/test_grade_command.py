import json
import shutil
import sys
from pathlib import Path

import pytest

from shapes_env.agents.loading import PRETRAINED
from shapes_env.solver.core.results import figure_text

SMALL = ("--rule", "goal=1")
RUN = Path(__file__).parents[1] / "fixtures" / "sweep-v1" / "setting-000" / "seed-5"


def document(shapes, *arguments):
    return json.loads(shapes(*arguments, "--json").stdout)


@pytest.mark.parametrize(
    ("flags", "heading"),
    [
        pytest.param([], "most is lost by", marks=pytest.mark.slow),
        (["--quick"], "95% interval"),
        pytest.param(["--against", "greedy"], "moving second", marks=pytest.mark.slow),
        pytest.param(["--exploitability"], "exploitability", marks=pytest.mark.slow),
    ],
)
def test_several_agents_get_one_table_of_what_each_gets_alone(shapes, flags, heading):
    together = document(shapes, "grade", "optimal", "roller", *flags, *SMALL)
    alone = document(shapes, "grade", "roller", *flags, *SMALL)
    assert together["rules"] == alone.pop("rules")
    assert together["grades"][1] == alone
    _, header, _, *rows = shapes("grade", "optimal", "roller", *flags, *SMALL).stdout.strip().splitlines()
    assert heading in header
    assert [row.split()[0] for row in rows] == ["optimal", "roller"]
    figure = rows[1].split()[1]
    assert figure == f"{list(alone.values())[1]:.{len(figure) - 2}f}" != "0.5"


def test_exploitability_alone_is_that_of_the_full_grade(shapes):
    full, alone = (document(shapes, "grade", "roller", *flags, *SMALL) for flags in ([], ["--exploitability"]))
    assert list(alone) == ["agent", "rules", "exploitability", "error_estimate"]
    assert alone["exploitability"] == full["exploitability"] > 0.001
    assert (
        figure_text(alone["exploitability"], alone["error_estimate"])
        in shapes("grade", "roller", "--exploitability", *SMALL).stdout
    )


def test_a_folder_of_seeds_stands_for_its_runs_with_the_settings_given(shapes, tmp_path):
    for seed in (9, 10):
        shutil.copytree(RUN, tmp_path / "out" / f"seed-{seed}")
    grades = document(shapes, "grade", "out,sample=true", "--quick", *SMALL)["grades"]
    assert [each["agent"] for each in grades] == [f"{Path('out', seed)},sample=true" for seed in ("seed-9", "seed-10")]
    (tmp_path / "out" / "seed-10" / "agent.safetensors").unlink()
    assert "seed-10 has no agent.safetensors" in shapes("grade", "out", status=2).stderr


def test_agents_that_were_trained_under_different_rules_share_no_table(shapes):
    agents = RUN, PRETRAINED / "players2.safetensors"
    assert "Name the game, as in goal=3" in shapes("grade", *agents, "--quick", status=2).stderr
    assert len(document(shapes, "grade", *agents, "--quick", *SMALL)["grades"]) == 2


def test_exploitability_goes_with_no_other_kind_of_grade(shapes):
    assert "Leave out --quick" in shapes("grade", "trader", "--exploitability", "--quick", status=2).stderr


def test_solve_answers_a_designer(shapes):
    found, text = document(shapes, "solve", *SMALL), shapes("solve", *SMALL).stdout
    assert f" {found['perfect_play']['actions']['roll']['mean']:.2f} " in text
    assert f" {found['perfect_play']['turns']['mean']:.1f} " in text
    assert f" {found['built_ins']['random']['score_vs_optimal']:.3f} " in text
    assert "buy an octagon" in text


@pytest.mark.slow
def test_solve_imports_neither_torch_nor_matplotlib(start_process):
    script = """
import sys
from shapes_app.commands.exact import solve
solve(["goal=1"])
assert not {"torch", "matplotlib"} & set(sys.modules)
"""
    process = start_process(sys.executable, "-c", script)
    assert process.communicate()[1].count("Error") == process.returncode == 0
