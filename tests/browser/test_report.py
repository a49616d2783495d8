"""The run's report, as a reader sees it."""

import base64
import re

import pytest

from shapes_env import exact
from shapes_env.game.messages import action_name
from shapes_training import train
from shapes_training.results.comparison import compare
from shapes_training.results.histories import flat, used_settings
from shapes_training.results.report import write_comparison, write_report

pytestmark = pytest.mark.browser

GAMES = 60_000
"""In the grade of a run with 6,000 or more `monitor.games`."""
LONG_NAME = "house_rules_" * 5 + "<b>"
CHINESE = "没有熵奖励的基线" * 5
SCREENS = [(1280, 800), (901, 700), (740, 360), (390, 720), (320, 568)]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")

    def trained(name, preset="smoke", **settings):
        usual = {"total_steps": 4096, "report": False, "game.goal": 3, "monitor.quick_grade": True}
        usual |= {"monitor.every": 2048, "monitor.games": 200}
        return train(preset, folder / name, overrides=usual | settings, progress=False)

    # A good agent's mistakes are many and rare, so that one-off events could pass for the costliest.
    good = trained("good", "default", total_steps=100_000, **{"monitor.every": 100_000, "monitor.games": 6000})
    seeds = [trained(f"seed-{seed}", seed=seed, **{"monitor.exploitability": True}) for seed in range(2)]
    other = trained(LONG_NAME, **{"ppo.gamma": 0.9})
    chinese = trained(CHINESE, **{"ppo.gamma": 0.8})
    six = trained("six", **{"game.num_players": 6, "monitor.quick_grade": False})
    doubles = ["nothing"] * 3 + ["lose_circles", "lose_shape", "lose_squares"]
    house = trained(f"{LONG_NAME}2", **{"game.goal": 2, "game.doubles": doubles})
    mix = trained("mix", **{"game.num_players": [2, 3], "game.goal": [3] * 50 + [1, 2]})
    return {"one": [good], "six": [six], "house": [house], "mix": [mix], "several": [*seeds, other, chinese, good, mix]}


@pytest.fixture
def open_report(browser, runs, tmp_path_factory):
    """Opens a report, or a comparison of several runs. It must raise no error, and ask for nothing but itself."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))

    def open_(name):
        file = tmp_path_factory.getbasetemp() / f"report-{name}.html"
        if not file.exists():
            if len(runs[name]) == 1:
                write_report(runs[name][0], file)
            else:
                write_comparison(compare([run.path for run in runs[name]]), file)
        page.goto(file.as_uri())
        return page

    yield open_
    page.close()
    assert faults == []


def section(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


def table(page, title):
    return page.locator(f"p:has-text('{title}') + table")


def rows(part):
    """Each row of a table, by its columns' headings."""
    header = part.locator("th").all_inner_texts()
    cells = (row.locator("td").all_inner_texts() for row in part.locator("tbody tr").all())
    return [dict(zip(header, texts, strict=True)) for texts in cells]


def move_of(row):
    hands = ((*map(int, re.findall(r"\d+", row[column])), 0) for column in ("hand", "other hand"))
    return *hands, row["played"]


def test_the_costliest_positions_recur_and_are_those_of_the_exact_grade(open_report, runs):
    shown = rows(table(open_report("one"), "The costliest positions"))
    assert len(shown) == 10
    assert max(float(row["once in"].split()[0].replace(",", "")) for row in shown) <= GAMES / 3
    costliest = exact.grade(runs["one"][0].agent).losses.costliest
    known = {(each.me, each.other, action_name(each.played)) for each in costliest}
    assert len(known & set(map(move_of, shown))) >= 7


def test_each_large_kind_of_mistake_has_an_example(open_report):
    page = open_report("one")
    shares = {row["mistake"]: int(row["share"].rstrip("%")) for row in rows(table(page, "It loses"))}
    examples = {f"{row['played']} instead of {row['best']}" for row in rows(table(page, "An example"))}
    assert len(examples) > 1
    assert {kind for kind, share in shares.items() if share > 5} <= examples <= set(shares)


def test_costs_are_percentage_points_and_that_is_explained_once(open_report):
    page, solution = open_report("one"), exact.solve(goal=3)
    for row in rows(table(page, "The costliest positions")):
        me, other, played = move_of(row)
        values = {action_name(action): value for action, value in solution.action_values(me, other).items()}
        assert float(row["cost (points)"]) == pytest.approx(100 * (values[row["best"]] - values[played]), abs=0.006)
    score = float(page.locator("dl div", has_text="score against optimal").locator("dd").first.inner_text().split()[0])
    losses = [float(row["loss a game (points)"]) for row in rows(table(page, "It loses"))]
    assert sum(losses) == pytest.approx(100 * (0.5 - score), abs=0.002)
    assert "costs over 0.2 points" in section(page, "Policy").inner_text()
    assert page.inner_text("body").count("percentage points") == 1


def test_each_headline_figure_and_the_curve_say_what_is_good(open_report):
    page = open_report("one")
    assert "0.5 is perfect" in page.locator("dl div", has_text="score against optimal").inner_text()
    assert "lower is better" in section(page, "Learning").inner_text()
    assert "an even share is 0.167" in open_report("six").inner_text("dl")
    assert "perfect play has 0.5" in section(open_report("several"), "Ranking").inner_text()


def test_there_is_one_score_against_optimal_and_the_page_says_where_it_is_from(open_report):
    page = open_report("one")
    results = section(page, "Results")
    assert page.locator("dl div", has_text="score against optimal").count() == 1
    assert "optimal" not in [row["against"] for row in rows(results)]
    assert f"is from the same {GAMES:,} games as the mistakes" in results.inner_text()


def chart_texts(page, title):
    """Each text in a section's first chart as the browser sets it, and whether it lies inside the chart."""
    source = section(page, title).locator("img").first.get_attribute("src")
    page.set_content(base64.b64decode(source.partition(",")[2]).decode())
    return page.locator("text").evaluate_all(
        """texts => texts.map(each => {
            const box = each.getBoundingClientRect(), frame = each.ownerSVGElement.getBoundingClientRect();
            return [each.textContent, frame.left <= box.left && box.right <= frame.right];
        })"""
    )


def test_a_maps_title_says_whose_squares_it_counts(open_report):
    texts = dict(chart_texts(open_report("one"), "Policy"))
    assert {"own squares: 1", "other's squares: 0"} <= texts.keys()
    assert all(texts.values())


def test_a_chinese_name_is_text_in_a_chart_and_fits_it(open_report):
    texts = chart_texts(open_report("several"), "Learning")
    assert CHINESE in "".join(text for text, _ in texts)
    assert [text for text, fits in texts if not fits] == []


def test_a_run_that_mixes_games_says_so_and_names_the_one_that_is_measured(open_report):
    measured = "2 players, first to 3 squares"
    mix = f"{measured} (trained on a mix: num_players=2 to 3, goal=1 to 3)"
    assert f"Measured with {mix}" in open_report("mix").inner_text("header")


def test_the_config_is_the_runs_own_with_no_line_for_each_item_of_a_list(open_report, runs):
    lines = open_report("mix").locator(".config li").all_inner_texts()
    assert dict(line.split(": ", 1) for line in lines) == dict(flat(used_settings(runs["mix"][0].config)))
    assert "game.num_players: [2, 3]" in lines


CUT_OFF = """() => [...document.querySelectorAll('header *, main *')].filter(each => {
    const box = each.getBoundingClientRect();
    const frame = (each.parentElement.closest('section') ?? document.documentElement).getBoundingClientRect();
    const overflows = each.clientWidth > 0 && each.scrollWidth > each.clientWidth + 1;
    return box.width > 0 && (box.right > frame.right + 1 || box.left < frame.left - 1 || overflows);
}).map(each => each.outerHTML.slice(0, 80))"""


@pytest.mark.parametrize("name", ["one", "house", "several", "six", "mix"])
def test_nothing_is_cut_off_on_any_screen(open_report, name):
    page = open_report(name)
    for width, height in SCREENS:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(CUT_OFF) == [], width
        assert page.evaluate("[...document.images].every(each => each.naturalWidth > 0 && each.width >= 250)"), width


def test_a_card_on_a_phone_has_the_headings_of_the_table_that_it_replaces(open_report):
    page = open_report("several")
    summary = table(page, "Ranked by")
    header = summary.locator("th").all_inner_texts()
    page.set_viewport_size({"width": 390, "height": 720})
    cells = summary.locator("tbody tr").first.locator("td")
    labels = cells.evaluate_all("cells => cells.map(each => getComputedStyle(each, '::before').content)")
    assert labels == [f'"{name}"' for name in header]
