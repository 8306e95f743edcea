from benchmarks.peers.tables import Seconds, median_seconds, ratio
from benchmarks.peers.timing import Job, Stopwatch


def test_start_up_compilation_and_judging_are_kept_out_of_the_pace():
    watch = Stopwatch(Job("cartpole_ppo", "any", 0, seconds=60, goal=475, launched=100), started=105)
    watch.updated(1000, 113)
    watch.updated(2000, 114)
    watch.judged(474, 114, 164)
    watch.updated(5000, 167)
    assert not watch.is_over
    watch.judged(475, 167, 200)
    run = watch.run
    assert (run.start_up, run.compilation, run.rate, run.seconds_to(475), watch.is_over) == (5, 7, 1000, 12, True)


def test_a_run_that_fell_short_makes_the_median_a_bound_only_if_it_could_move_it():
    assert str(median_seconds([Seconds(1, True), Seconds(2, True), Seconds(9, False)])) == "2.0"
    bound = median_seconds([Seconds(1, False), Seconds(2, True), Seconds(9, True)])
    assert (str(bound), ratio(bound, Seconds(0.5, True)), ratio(bound, bound)) == ("> 2.0", "> 4.0", "unknown")
