"""The test of coordination. `tests/benchmarks/events.py` measures the same error rates on more pairs."""

import numpy as np
import pytest

from coop_analysis import classify_pairs, cooperation_index, matched_moments, score_trials
from coop_analysis.cohort import pooled_index
from coop_envs.nose_poke import load_agents, record
from tests.analysis import simulated_pairs as pairs


def scored(first, second):
    trials = score_trials(first, second, pairs.WINDOW)
    pokes = (np.array(first, float), np.array(second, float))
    return matched_moments.Scored(pokes, {}, trials.end, trials.correct, trials.opener)


def results(simulate, count):
    rng = np.random.default_rng(0)
    cohort = ([pairs.session(*simulate(rng)) for _ in range(5)] for _ in range(count))
    return [pooled_index(sessions, pairs.WINDOW, shuffles=1) for sessions in cohort]


def test_matched_sets_worked_by_hand():
    # Correct trials end at 1, 11, 16.5 and 31. The first animal pokes 9.5, 5.5 and 14.2 s after the first three.
    sets = matched_moments.matched_sets(scored([1, 10.5, 16.5, 30.7], [1, 11, 16, 31]), animal=0, window=750)
    assert sets.since_correct[:, 0].tolist() == [9500, 5500]  # no other stretch lasts 14.2 s
    assert sets.present.sum(axis=1).tolist() == [2, 3]
    assert sets.wait[0, :2].tolist() == [500, 5000]
    assert sets.wait[1, :3].tolist() == [0, 4500, 9000]


def test_without_its_penalty_the_fit_is_that_of_statsmodels(monkeypatch):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    monkeypatch.setattr(matched_moments, "PRIOR_VARIANCE", 1e12)
    monkeypatch.setattr(matched_moments, "SETS_AT_ONCE", 25)
    session = pairs.session(*pairs.answering(np.random.default_rng(0), 0.3))
    sets = matched_moments.matched_sets(scored(*session.times), animal=1, window=750)
    differences = matched_moments.design(sets, 750)[..., :3]
    ours = matched_moments.fit(differences, sets.present[:, 1:], [])
    group, moment = sets.present.nonzero()
    predictors = np.pad(differences, ((0, 0), (1, 0), (0, 0)))[sets.present]
    theirs = ConditionalLogit(1 * (moment == 0), predictors, groups=group).fit(method="newton")
    assert ours.coefficients == pytest.approx(theirs.params, abs=1e-3)
    assert np.linalg.inv(ours.information) == pytest.approx(theirs.cov_params(), rel=1e-2)


@pytest.mark.parametrize("shared", pairs.INDEPENDENT)
def test_animals_that_share_only_logged_events_or_rates_are_not_called_coordinated(shared):
    found = results(pairs.INDEPENDENT[shared], 15)
    assert sum(one.above_chance for one in found) <= 3  # more has a chance of 0.5% at the nominal rate
    assert 0.75 < np.median([one.hazard_ratio for one in found]) < 1.2


@pytest.mark.parametrize("habit", ["A tenth of pokes answered", "Waiting after every reward"])
def test_answering_and_waiting_are_found(habit):
    found = results(pairs.COORDINATED[habit], 15)
    assert sum(one.above_chance for one in found) >= 13
    assert all(one.hazard_ratio_low < one.hazard_ratio < one.hazard_ratio_high for one in found)


def test_blind_timers_beat_the_paper_s_shuffles_but_get_no_class():
    rng = np.random.default_rng(0)
    cohort = {pair: [pairs.session(*pairs.timers(rng)) for _ in range(5)] for pair in range(12)}
    assert pooled_index(cohort[0], pairs.WINDOW, 99).period_p == 0.01
    assert list(classify_pairs(cohort, pairs.WINDOW, 99).values()).count("not significant") >= 11


def test_the_verdict_depends_on_the_cues_but_not_on_the_clock_s_zero_or_the_animals_order():
    session = pairs.session(*pairs.sharp_cues(np.random.default_rng(0)))
    (first, second), cues = session.times, session.cue_times
    assert cooperation_index(first, second, shuffles=1).above_chance
    found = cooperation_index(first, second, shuffles=1, cues=cues)
    assert found.above_chance is False
    moved = cooperation_index(second + 1.7e9, first + 1.7e9, shuffles=1, cues=cues + 1.7e9)
    assert (moved.hazard_ratio, moved.coordination_p) == pytest.approx(
        (found.hazard_ratio, found.coordination_p)
    )


def test_each_session_keeps_its_own_cues():
    rng = np.random.default_rng(0)
    sessions = [pairs.session(*pairs.sharp_cues(rng)) for _ in range(2)]
    first, second, cues = (
        np.r_[early, late + pairs.LENGTH]
        for early, late in zip(*((*s.times, s.cue_times) for s in sessions), strict=True)
    )
    joined = cooperation_index(first, second, bounds=[0, 1800, 3600], shuffles=1, cues=cues)
    assert joined.hazard_ratio == pytest.approx(pooled_index(sessions, pairs.WINDOW, 1).hazard_ratio)


def test_without_matched_moments_there_is_no_verdict():
    found = cooperation_index(np.arange(6) / 10, np.arange(6) / 10 + 0.65, shuffles=9)
    assert (found.above_chance, found.hazard_ratio) == (None, None)
    assert "matched moment" in found.note


def test_a_window_of_no_steps_finds_pokes_in_the_same_step():
    rng = np.random.default_rng(0)
    first, second, both = rng.random((3, 5000)) < 0.03
    found = cooperation_index(np.flatnonzero(first | both), np.flatnonzero(second | both), 0, shuffles=1)
    assert found.hazard_ratio_low > 5


@pytest.mark.parametrize(
    ("name", "passes"), [("pair_0", [4]), ("blind_0", [0, 1]), ("pair_0_independent", [0, 1])]
)
def test_only_agents_that_see_and_need_each_other_pass(name, passes):
    verdicts = []
    for seed in range(4):
        recording = record(load_agents(name), seed=seed)
        pokes = map(np.flatnonzero, recording.flat("poked").T)
        verdicts.append(cooperation_index(*pokes, recording.game.window, recording.bounds, 1).above_chance)
    assert sum(verdicts) in passes


@pytest.mark.parametrize("second_type", ["alone", "with the first"])
def test_each_type_of_cue_has_its_own_stretches(second_type):
    rng = np.random.default_rng(0)
    cues = rng.uniform(18, 32, 400).cumsum()
    is_slow = rng.random(400) < 0.5
    pokes = [rng.normal(cues + np.where(is_slow, 4, 1.2), 0.3)[rng.random(400) < 0.85] for _ in "AB"]
    assert cooperation_index(*pokes, shuffles=1, cues=cues).above_chance
    by_type = {"tone": cues[~is_slow] if second_type == "alone" else cues, "light": cues[is_slow]}
    found = cooperation_index(*pokes, shuffles=1, cues=by_type)
    assert found.above_chance is False
    assert 0.6 < found.hazard_ratio < 1.5


def test_the_blockwise_ratio_does_not_shrink_in_short_sessions():
    rng = np.random.default_rng(0)
    sessions = [pairs.session(*pairs.answering(rng, 0.9)).times for _ in range(20)]
    whole, short = (
        np.mean(
            [matched_moments.blockwise_log2_ratio(scored(a[a < end], b[b < end]), 0.75) for a, b in sessions]
        )
        for end in (1800, 400)
    )
    assert whole > 2
    assert short == pytest.approx(whole, abs=0.15)
