"""The problem's own picture of one instance, under the policy and under the best rule."""

from pathlib import Path
from typing import TYPE_CHECKING

from allot import state
from allot.envs.simulator import lane_of
from allot.evaluation.results import POLICY, Results
from allot.networks.policy import Policy
from allot.problems.problem import Problem, SimulatedProblem

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def write_picture(problem: Problem, policy: Policy, results: Results, folder: Path) -> None:
    """It shows the instance of median difference, among the quarter where both do best and have most to show."""
    if not isinstance(problem, SimulatedProblem):
        return
    from matplotlib.figure import Figure  # slow to import

    rule = next(rule for rule in problem.rules if rule.name == results.rules["best"])
    ours, theirs = (results.metric.sign * results.episodes[name][results.metric.name] for name in (POLICY, rule.name))
    busiest = (ours + theirs).argsort(kind="stable")[3 * len(ours) // 4 :]
    index = busiest[(ours - theirs)[busiest].argsort(kind="stable")[len(busiest) // 2]]
    ticket = results.tickets[index : index + 1]
    parameters = tuple(results.rules["parameters"][rule.name].values())
    played = {POLICY: problem.played(policy.act, ticket), rule.name: problem.ruled(rule.kind, parameters, ticket)}

    figure = Figure((10, 7), layout="constrained")
    for panel, (name, envs) in zip(figure.subfigures(2, 1, squeeze=False).flat, played.items(), strict=True):
        problem.draw(panel, lane_of(envs.batch.states, 0))
        score = results.metric.show(results.episodes[name][results.metric.name][index])
        panel.suptitle(f"{name}: {results.metric.name} {score}", fontweight="bold")
    save_figure(figure, folder / "picture.png")


def save_figure(figure: "Figure", path: Path) -> None:
    with state.replacing(path) as file:
        figure.savefig(file, format="png", dpi=90)
