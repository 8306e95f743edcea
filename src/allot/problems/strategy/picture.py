"""A game's timeline: the active rule, and each turn's action and reward."""

from matplotlib.figure import FigureBase
from matplotlib.patches import Patch

from allot.problems.strategy.state import ACTIONS, RULE_NAMES, TASK_NAMES, TURNS, State

RULE_COLOURS = ("#e9f5db", "#ffe3e0", "#e3e9f2", "#f3e5f5")


def draw(figure: FigureBase, state: State) -> None:
    axes, turns = figure.subplots(), state.history[: state.game.turn]
    for number, turn in enumerate(turns, 1):
        axes.axvspan(number - 0.5, number + 0.5, color=RULE_COLOURS[turn.rule], linewidth=0)
        axes.bar(number, turn.reward, 0.6, color="#2a9d8f" if turn.reward >= 0 else "#e76f51")
    labels = [ACTIONS[action] for action in turns["action"]] + [""] * (TURNS - len(turns))
    axes.set_xticks(range(1, TURNS + 1), labels, rotation=45, ha="right")
    axes.set(ylabel="reward", xlim=(0.5, TURNS + 0.5))
    axes.set_title(TASK_NAMES[state.game.task], loc="left", fontsize=10)
    handles = [Patch(color=colour, label=name) for name, colour in zip(RULE_NAMES, RULE_COLOURS, strict=True)]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, columnspacing=1, handlelength=1, frameon=False)
