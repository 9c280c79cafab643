"""What to use, and why: for an interval, a test or an estimate, over one setting or several."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from covsim.report.ranking import Criterion, Entry, by_procedure, grouped, leaders, mean_loss
from covsim.report.verdicts import CONSERVATIVE, HOLDS, POWER, UNCLEAR
from covsim.results.inference import Z95
from covsim.results.stored import Stored
from covsim.wording import counted, listed, number, shortened, with_error

NOTABLE_FAILURE = 0.01  # a method that fails more often may owe its precision to what it leaves out
NOTABLE_RATIO = 1.03  # of widths, for a second choice to be worth a mention
NOTABLE_MSE = 1.1  # likewise, of mean squared errors
Rivals = dict[str, list[Entry]]


class Advice(NamedTuple):
    """`use` are the best, which the experiments cannot part; or the nearest, unless it `holds`."""

    use: list[str]
    holds: bool
    what: str  # as in "use t from n=10"; empty if nothing holds
    why: str
    rests_on: Sequence[Entry]
    criterion: Criterion
    more: str = ""  # what else is worth knowing, if there is room


def _named(names: list[str], joint: str) -> str:
    return listed(shortened(names, 4), joint)


def _percent(entries: Sequence[Entry], measure: str) -> str:
    """With its error for one setting; as a range for several."""
    if len(entries) == 1:
        (entry,) = entries
        return with_error(getattr(entry, measure), getattr(entry, f"{measure}_mcse"), 100) + "%"
    shares = [100 * getattr(entry, measure) for entry in entries]
    return " to ".join(dict.fromkeys(f"{share:.1f}%" for share in (min(shares), max(shares))))


def _subject(use: list[str]) -> str:
    return "it" if len(use) == 1 else use[0]


def _sizes(entries: Sequence[Entry]) -> list[float]:
    return sorted({entry.n for entry in entries})


def _from(entries: Sequence[Entry], n: float) -> list[Entry]:
    return [entry for entry in entries if entry.n >= n]


def _where(n: float, sizes: list[float]) -> str:
    if len(sizes) == 1:
        return ""
    return " at every n" if n == sizes[0] else f" from n={n:.0f}"


def _use(use: list[str], n: float, sizes: list[float]) -> str:
    return f"use {_named(use, 'or')}{_where(n, sizes)}"


def _least_n(entries: Sequence[Entry], verdict: Callable[[Entry], str], may_be_conservative: bool) -> dict[str, float]:
    """For each procedure that has one: the least n at which it mostly holds, and from which it never misses."""
    settings = {n: {entry.setting for entry in own} for n, own in grouped(entries, lambda entry: entry.n).items()}
    found = {}
    for name, own in grouped(entries, lambda entry: entry.procedure).items():
        by_n, has_held = grouped(own, lambda entry: entry.n), may_be_conservative
        so_far: list[str] = []
        for n in sorted(settings, reverse=True):
            verdicts = [verdict(entry) for entry in by_n.get(n, ())]
            if len(verdicts) < len(settings[n]) or not {HOLDS, CONSERVATIVE, UNCLEAR}.issuperset(verdicts):
                break
            has_held = has_held or HOLDS in verdicts
            so_far += verdicts
            if has_held and all(some.count(UNCLEAR) <= len(some) / 2 for some in (verdicts, so_far)):
                found[name] = n
    return found


def _doubt(verdicts: list[str]) -> str:
    counts = {"too close to call": verdicts.count(UNCLEAR), "conservative": verdicts.count(CONSERVATIVE)}
    if len(verdicts) == 1:
        return " (conservative)" if counts["conservative"] else ""
    parts = [f"{words} in {count:,}" for words, count in counts.items() if count]
    return f" ({listed(parts)} of {len(verdicts):,} settings)" if parts else ""


def _ratio(rivals: Rivals, one: str, other: str, criterion: Criterion) -> float:
    return math.exp(min(mean_loss(rivals[one], criterion) - mean_loss(rivals[other], criterion), 700))


def _more_by(ratio: float, word: str) -> str:
    return (
        f"{number(ratio, 2)} times as {word}" if ratio >= 2 else f"{number(100 * (ratio - 1), 2)}% {word.rstrip('e')}er"
    )


def _held_before(entries: Sequence[Entry], verdict: Callable[[Entry], str]) -> str:
    """For a method that holds only until n grows, as a biased one does."""
    for n in reversed(_sizes(entries)[:-1]):
        for name, own in by_procedure(entry for entry in entries if entry.n == n).items():
            if all(verdict(entry) == HOLDS for entry in own):
                return f", though {name} holds at n={n:.0f}"
    return ""


def _where_none_holds(settings: int, sizes: list[float], is_even_there: bool) -> str:
    """As in " in both settings, even at n=50"; `settings` are those to speak of at the largest of the `sizes`."""
    where = ""
    if settings > 1:
        where = " in both settings" if settings == 2 else f" in all {settings:,} settings"
    if len(sizes) > 1:
        where += f", even at n={sizes[-1]:.0f}" if is_even_there else f" at n={sizes[-1]:.0f}"
    return where


def _nearest(
    stored: Stored,
    entries: Sequence[Entry],
    criterion: Criterion,
    verdict: Callable[[Entry], str],
    none: str = "no method",
) -> Advice:
    """At the largest n, for where nothing holds."""
    sizes, level = _sizes(entries), entries[0].level
    rivals = by_procedure(_from(entries, sizes[-1]))
    use = leaders(stored, rivals, criterion)
    own, rests_on = rivals[use[0]], [entry for some in rivals.values() for entry in some]
    is_short = criterion == "coverage" and {HOLDS, CONSERVATIVE, UNCLEAR}.isdisjoint(map(verdict, rests_on))
    is_open = any(all(verdict(entry) in (HOLDS, UNCLEAR) for entry in some) for some in rivals.values())
    earlier = _held_before(entries, verdict)
    where = _where_none_holds(1 if is_short else len(own), sizes, is_even_there=not (is_open or earlier))
    if criterion == "coverage":
        aim, does, figure = f"{100 * level:g}%{where}", "covers", _percent(own, "coverage")
    else:
        aim, does, figure = f"a size of {100 * (1 - level):.6g}%{where}", "rejects", _percent(own, "rejection")
    if all(verdict(entry) == CONSERVATIVE for entry in own):
        figure += ", which is conservative"

    verb, verbs = ("reach", "reaches") if is_short else ("hold", "holds")
    if len(rivals) == 1:
        why = f"{use[0]} {'is not shown to' if is_open else 'does not'} {verb} {aim}: it {does} {figure}"
    else:
        nearest = f"{use[0]} is nearest," if len(use) == 1 else f"{_named(use, 'and')} are nearest, {use[0]}"
        why = f"{none} {f'is shown to {verb}' if is_open else verbs} {aim}; {nearest} at {figure}"
    return Advice(use, False, "", why + earlier, rests_on, criterion, "More experiments would tell." if is_open else "")


def _cost_in_width(rivals: Rivals, name: str) -> str:
    narrowest = min(rivals, key=lambda one: mean_loss(rivals[one], "width"))
    ratio = _ratio(rivals, name, narrowest, "width")
    if len(rivals) == 1:
        return ""
    if ratio < 1.005:
        return f", and no method is {'narrower' if narrowest == name else 'notably narrower'}"
    cost = f"{_more_by(ratio, 'wide')} {'as' if ratio >= 2 else 'than'} {narrowest}"
    return f", and is {cost}, which covers {_percent(rivals[narrowest], 'coverage')}"


def _later_choice(entries: Sequence[Entry], least_n: dict[str, float], chosen: str) -> str:
    """A narrower method that holds only from a larger n."""
    for n in sorted({n for n in least_n.values() if n > least_n[chosen]}):
        rivals = by_procedure(entry for entry in _from(entries, n) if least_n.get(entry.procedure, math.inf) <= n)
        best = min(rivals, key=lambda name: mean_loss(rivals[name], "width"))
        if (ratio := _ratio(rivals, chosen, best, "width")) > NOTABLE_RATIO:
            return f"From n={n:.0f}, {best} holds too, and is {number(100 * (1 - 1 / ratio), 2)}% narrower."
    return ""


def _safe_choice(nearest: Advice) -> str:
    """The narrowest that never covers too little, where the nearest does."""
    rivals = by_procedure(nearest.rests_on)
    safe = [name for name, own in rivals.items() if all(entry.verdict in (HOLDS, CONSERVATIVE) for entry in own)]
    if not safe or nearest.use[0] in safe:
        return nearest.more
    name = min(safe, key=lambda name: mean_loss(rivals[name], "width"))
    ratio = _ratio(rivals, name, nearest.use[0], "width")
    cost = f", and is {_more_by(ratio, 'wide')}" if ratio > 1 else ""
    return f"To be safe, {name} covers {_percent(rivals[name], 'coverage')}{cost}."


def _failures(entries: Sequence[Entry]) -> str:
    """They may be all that keeps a conservative method near its level."""
    most = max(entry.failed for entry in entries)
    if most <= NOTABLE_FAILURE:
        return ""
    return f", counting as misses its failures in {'up to ' if len(entries) > 1 else ''}{100 * most:.1f}%"


def _holding_with_infinite_limits(entries: Sequence[Entry], before: float) -> str:
    """Such a method is never the one to use; but if it holds from a smaller n than that one, the reader must know."""
    endless = {entry.procedure for entry in entries if math.isinf(entry.width)}
    least_n = _least_n(entries, lambda entry: entry.verdict, may_be_conservative=False) if endless else {}
    holding = {name: n for name, n in least_n.items() if name in endless and n < before}
    if not holding:
        return ""
    name = min(holding, key=holding.__getitem__)
    own = [entry for entry in _from(entries, holding[name]) if entry.procedure == name]
    where = _where(holding[name], _sizes(entries))
    return f"; {name} holds{where}, at {_percent(own, 'coverage')}, but some of its limits are infinite"


def for_an_interval(stored: Stored, entries: Sequence[Entry]) -> Advice:
    """Of those that hold from the least n, the narrowest. A conservative one counts only beside one that holds."""
    finite = [entry for entry in entries if not math.isinf(entry.width)]
    least_n = _least_n(finite, lambda entry: entry.verdict, may_be_conservative=False)
    if least_n:
        said = _narrowest(stored, entries, finite, least_n)
    elif finite:
        none = "no method" if len(finite) == len(entries) else "no method with finite limits"
        said = _nearest(stored, finite, "coverage", lambda entry: entry.verdict, none)
        said = said._replace(more=_safe_choice(said) if len(by_procedure(finite)) > 1 else said.more)
    else:
        said = Advice([], False, "", "no method always gives finite limits", entries, "coverage")
    return said._replace(why=said.why + _holding_with_infinite_limits(entries, min(least_n.values(), default=math.inf)))


def _narrowest(stored: Stored, entries: Sequence[Entry], finite: Sequence[Entry], least_n: dict[str, float]) -> Advice:
    """`finite` are the entries with finite widths, of whose procedures those in `least_n` hold from there."""
    sizes = _sizes(entries)
    n = min(least_n.values())
    every = by_procedure(entry for entry in _from(finite, n))
    safe = _least_n(finite, lambda entry: entry.verdict, may_be_conservative=True)
    holding = {name: own for name, own in every.items() if safe.get(name, math.inf) <= n}
    has_widths = all(entry.width >= 0 for own in holding.values() for entry in own)
    use = leaders(stored, holding, "width" if has_widths else "coverage")
    why = f"{_subject(use)} covers {_percent(holding[use[0]], 'coverage')}"
    why += _doubt([entry.verdict for entry in holding[use[0]]]) + _failures(holding[use[0]])
    more = []
    if has_widths:
        why += _cost_in_width(
            {name: own for name, own in every.items() if all(one.width > 0 for one in own)} | {use[0]: holding[use[0]]},
            use[0],
        )
        more.append(_later_choice(finite, least_n | {use[0]: n}, use[0]))
    if smaller := [size for size in _sizes(finite) if size < n]:
        before = smaller[-1]
        rivals = by_procedure(entry for entry in finite if entry.n == before)
        name = min(rivals, key=lambda name: mean_loss(rivals[name], "coverage"))
        more.insert(0, f"At n={before:.0f}, {name} is nearest, at {_percent(rivals[name], 'coverage')}.")
    return Advice(use, True, _use(use, n, sizes), why, _from(entries, n), "coverage", " ".join(filter(None, more)))


def _most_power(stored: Stored, rivals: Rivals) -> tuple[list[str], str]:
    use = leaders(stored, rivals, "power")
    power = _percent(rivals[use[0]], "rejection")
    return use, f"has {'the most power of those that do, ' if len(rivals) > 1 else 'a power of '}{power}"


def for_a_test(stored: Stored, entries: Sequence[Entry], has_size: bool) -> Advice:
    """Of those that hold their size from the least n, the most powerful. `has_size` if the study has a true null."""
    at_null = [entry for entry in entries if entry.null_is == "true"]
    others = [entry for entry in entries if entry.null_is == "false"]
    if not at_null:
        return _without_size(stored, entries, others, has_size)
    least_n = _least_n(at_null, lambda entry: entry.test_verdict, may_be_conservative=bool(others))
    if not least_n:
        return _nearest(stored, at_null, "size", lambda entry: entry.test_verdict)
    n = min(least_n.values())
    holding = by_procedure(entry for entry in _from(at_null, n) if least_n.get(entry.procedure) == n)
    with_power = by_procedure(entry for entry in _from(others, n) if entry.procedure in holding)
    use, power = _most_power(stored, with_power) if with_power else (leaders(stored, holding, "size"), "")
    why = f"{_subject(use)} keeps within its size, rejecting {_percent(holding[use[0]], 'rejection')}"
    why += _doubt([entry.test_verdict for entry in holding[use[0]]]) + (f", and {power}" if power else "")
    return Advice(use, True, _use(use, n, _sizes(at_null)), why, _from(at_null, n), "size")


def _without_size(stored: Stored, entries: Sequence[Entry], others: Sequence[Entry], has_size: bool) -> Advice:
    """Its size may have been judged in other settings, which the verdict on its power then tells."""
    if not others:
        is_inside = all(entry.null_is == "inside" for entry in entries)
        why = "it is not known whether a rejection is size or power; give `null_value` and `truth`"
        return Advice(
            [], False, "", "the null hypothesis is true with room to spare" if is_inside else why, entries, "size"
        )
    fair = by_procedure(entry for entry in others if entry.test_verdict == POWER)
    rivals = fair or by_procedure(others)
    use = leaders(stored, rivals, "power")
    power = _percent(rivals[use[0]], "rejection")
    if not has_size:
        most = f"has a power of {power}" if len(rivals) == 1 else f"rejects most, {power}"
        return Advice(
            use, False, "", f"no setting has a true null value, so no size is known; {use[0]} {most}", others, "power"
        )
    if not fair:
        return Advice(use, False, "", f"every test misses its size; {use[0]} rejects most, {power}", others, "power")
    why = f"{_subject(use)} has a power of {power}"
    why += ", the most of those not seen to miss their size" if len(by_procedure(others)) > 1 else ""
    return Advice(use, True, f"use {_named(use, 'or')}", why, others, "power")


def _beaten_somewhere(rivals: Rivals, chosen: str) -> str:
    """An average over settings may hide those in which another is clearly better."""
    ratios = {}
    for name, own in rivals.items():
        pairs = zip(rivals[chosen], own, strict=True)
        ratios[name] = [
            ours.mse / theirs.mse
            for ours, theirs in pairs
            if 0 < NOTABLE_MSE * (theirs.mse + Z95 * theirs.mse_mcse) < ours.mse - Z95 * ours.mse_mcse
        ]
    name = max(ratios, key=lambda name: max(ratios[name], default=0))
    if not ratios[name]:
        return ""
    by = f"{'up to ' if len(ratios[name]) > 1 else ''}{number(100 * (1 - 1 / max(ratios[name])), 2)}%"
    return f"; but in {counted(len(ratios[name]), 'setting')} that of {name} is smaller, by {by}"


def for_an_estimate(stored: Stored, entries: Sequence[Entry]) -> Advice:
    """Of those that rarely fail, the one with the least mean squared error."""
    every = by_procedure(entry for entry in entries if math.isfinite(entry.mse))
    if not every:
        return Advice([], False, "", "no method has a finite mean squared error", [], "mse")
    sturdy = {name: own for name, own in every.items() if all(entry.failed <= NOTABLE_FAILURE for entry in own)}
    rivals = sturdy or every
    use = leaders(stored, rivals, "mse")
    own = rivals[use[0]]
    among = " of those that rarely fail" if sturdy and len(sturdy) < len(every) else ""
    worst = max(own, key=lambda entry: abs(entry.bias))
    bias = f"{'a bias' if len(own) == 1 else 'at worst a bias'} of {with_error(worst.bias, worst.bias_mcse)}"
    why = f"{_subject(use)} has {bias}"
    over = f"averaged over {len(own):,} settings, " if len(own) > 1 else ""
    if len(use) == len(every) > 1:
        why = f"{over}their mean squared errors cannot be told apart, and {why}"
    elif len(every) > 1:
        why = f"{over}{_subject(use)} has the least mean squared error{among}, with {bias}"
    if rest := [name for name in rivals if name not in use]:
        second = min(rest, key=lambda name: mean_loss(rivals[name], "mse"))
        why += f"; that of {second} is {_more_by(_ratio(rivals, second, use[0], 'mse'), 'large')}"
    why += _beaten_somewhere(rivals, use[0])
    if not sturdy:
        why += f"; but it fails in up to {100 * max(entry.failed for entry in own):.0f}% of the experiments"
    rests_on = [entry for some in every.values() for entry in some]
    frail = [name for name in every if name not in sturdy]
    more = (
        f"For {_named(frail, 'and')}, over 1% of the experiments failed, which these figures leave out."
        if frail
        else ""
    )
    return Advice(use, bool(sturdy), f"use {_named(use, 'or')}", why, rests_on, "mse", more)
