import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import bandax as bx
from bandax.results.style import line_styles


@pytest.fixture
def ax():
    settings = {key: matplotlib.rcParams[key] for key in matplotlib.rcParams if key != "backend"}
    axes = Figure().add_subplot()
    yield axes
    axes.figure.savefig(io.BytesIO(), dpi=30)  # mistakes in labels and limits show only when drawn
    assert {key: matplotlib.rcParams[key] for key in settings} == settings


def texts(labels):
    assert not any(label.get_parse_math() for label in labels)
    return [label.get_text() for label in labels]


def test_curves_stop_at_their_horizons_and_have_bands(result, ax):
    assert result.plot(ax=ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Step", "Regret")
    table = result.summary()
    ends = [line.get_xydata()[-1] for line in ax.lines]
    np.testing.assert_array_equal(ends, table[["horizon", "regret"]])
    top = ax.collections[-1].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(table.regret[7] + 1.96 * table.regret_se[7])
    legend = texts(ax.get_legend().get_texts())
    assert (legend[0], legend[-1]) == ("$5 or $6, c=0.1, horizon=20", "_x, horizon=50")


def test_pulls_are_bars_with_the_arms_labels(result, ax):
    result.select("_x", horizon=50).plot("pulls", ax=ax)
    assert [bar.get_height() for bar in ax.patches] == result["_x"].pulls.sel(horizon=50).values.tolist()
    assert texts(ax.get_xticklabels()) == ["$a$", "=b"]


def test_a_thousand_arms_are_a_line_with_few_ticks(result, ax):
    wide = result["_x"].isel(arm=[0, 1] * 500).assign_coords(arm=range(1000))
    bx.Result({"wide": wide}, {}, {}).plot("pulls", ax=ax)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], wide.pulls)
    assert len(ax.get_xticks()) == 40


def test_spread_shows_quartiles_and_means(result, ax):
    result.select("_x").plot_spread(ax=ax)
    trials, box = result["_x"].final_regret.sel(horizon=50).values, ax.patches[1].get_bbox()
    np.testing.assert_allclose([box.x0, box.x1], np.percentile(trials, [25, 75]))
    assert ax.lines[1].get_xdata() == [trials.mean()]
    assert texts(ax.get_yticklabels()) == ["_x, horizon=20", "_x, horizon=50"]


def test_one_parameter_gives_lines_and_a_level_for_an_agent_without_it(result, ax):
    result.select(horizon=50).plot_sweep(ax=ax)
    regret = result.summary().regret
    assert (ax.get_xlabel(), ax.get_xscale()) == ("c", "log")
    assert ax.lines[0].get_ydata().tolist() == regret[[1, 3, 5]].tolist()
    assert list(ax.lines[1].get_ydata()) == [regret[7]] * 2


def test_parameters_with_different_names_share_the_axis(result, ax):
    swept = result["$5 or $6"].sel(horizon=50, drop=True)
    agents = {"a": swept, "b": swept.rename(c="beta").assign_coords(beta=[3, 2, 1])}
    bx.Result(agents, {}, {}).plot_sweep(measure="total_reward", ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c, beta", "Total reward")
    assert texts(ax.get_legend().get_texts()) == ["a (c)", "b (beta)"]
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), swept.total_reward.mean("trial")[::-1])


def test_two_parameters_give_a_heat_map(result, ax):
    result.plot_sweep("horizon", "c", ax=ax)
    np.testing.assert_array_equal(ax.images[0].get_array().ravel(), result.summary().regret[:6])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("horizon", "c")


def test_a_final_measure_is_a_point_for_each_row(foreign_measures, ax):
    foreign_measures.plot(ax=ax)
    assert [bars.lines[0].get_xdata()[0] for bars in ax.containers] == [3, 5]
    assert ax.get_xlabel() == "Score"


def test_a_sweep_of_text_is_spaced_evenly(foreign_measures, ax):
    dataset = foreign_measures["=A1"].assign_coords(depth=["$easy$", "hard"])
    bx.Result({"a": dataset}, {}, {}).plot_sweep(ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 3], [1, 5]]
    assert texts(ax.get_xticklabels()) == ["$easy$", "hard"]


def test_what_cannot_be_plotted_is_explained(result, foreign_measures):
    with pytest.raises(bx.InputError, match="Did you mean 'regret'"):
        result.plot("regert")
    with pytest.raises(bx.InputError, match="values by trial for 'optimal'"):
        result.plot_spread("optimal")
    with pytest.raises(bx.InputError, match="move in step"):
        foreign_measures.plot_sweep("depth", "step size")


@pytest.mark.parametrize("counts", [[20], [5] * 4, [1] * 20, [1, 19]])
def test_twenty_curves_have_twenty_styles(counts):
    assert len({str(style) for style in line_styles(counts)}) == 20


def test_importing_bandax_does_not_import_matplotlib():
    subprocess.run(
        [sys.executable, "-c", "import sys, bandax; sys.exit('matplotlib' in sys.modules)"], check=True
    )
