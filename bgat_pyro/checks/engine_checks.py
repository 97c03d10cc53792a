"""The checks behind `Posterior.diagnose`. docs/diagnostics.md explains each threshold."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.checks.optimum import check_optimum
from bgat_pyro.inference.engines.alignment import align_draws, probed_pairs
from bgat_pyro.inference.engines.chains import LossTrace, LossTraces
from bgat_pyro.inference.engines.draws import count, over_draws, params_at, shape, varying
from bgat_pyro.inference.engines.record import PosteriorRecord
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.priors.likelihood import ObservedPairs
from bgat_pyro.models.priors.pairs import as_modelled
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Draws, HasMemberships, has_likelihood

R_HAT_LIMIT = 1.05
LEAST_ESS = 100
RISE_LIMIT = 0.01
LEAST_STEPS = 30
LEAST_CONTRAST = 0.05
CHECKED_ELEMENTS = 300
LEAST_DRAWS = 8

PAIRS = "the pairs' edge probabilities"


def diagnose(posterior: PosteriorRecord) -> Diagnosis:
    """Run the checks that suit the kind of draws."""
    prior, draws, result = posterior.prior, posterior.draws, Diagnosis()
    if not has_likelihood(prior) or not draws.samples:
        return result
    if draws.kind == "mcmc":
        result += _mixing(posterior) + _divergences(draws)
    if isinstance(posterior.engine, LossTraces) and draws.history:
        result += _optimisation(posterior.engine.loss_trace(draws), type(posterior.engine).__name__)
    if isinstance(prior, HasMemberships):
        each = (prior.memberships(params_at(draws, index)) for index in range(count(draws)))
        mean = np.asarray(sum(value.double() for value in each)) / count(draws)
        result += _communities(mean, getattr(prior, "automatic", False))
    return result + check_optimum(posterior)


def mixing_statistics(samples: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return R-hat, bulk ESS and the site's name for up to 300 elements of each site."""
    from bgat_pyro.inference.summaries.arviz_versions import arviz

    r_hats, sizes, names = [], [], []
    for name, array in samples.items():
        flat = array.reshape(*array.shape[:2], -1)
        chosen = np.random.default_rng(0).permutation(flat.shape[2])[:CHECKED_ELEMENTS]
        for element in np.moveaxis(flat[..., chosen], 2, 0).astype(np.float64):
            if len(element) == 1:
                element = element[0, : element.size // 2 * 2].reshape(2, -1)
            if element.std(1).any():
                # The folded part of R-hat is 0/0 for a chain that takes only two values.
                with np.errstate(invalid="ignore", divide="ignore"):
                    r_hats.append(np.nan_to_num(float(arviz.rhat(element)), nan=np.inf))
                    sizes.append(float(arviz.ess(element)))
                names.append(name)
    return np.array(r_hats), np.array(sizes), names


def compared_quantities(posterior: PosteriorRecord) -> dict[str, np.ndarray]:
    """Return the draws of each site, and of some pairs' probabilities, which no numbering affects.

    With ``"auto"`` communities come and go, so the sites that have an axis of them are left out.
    """
    prior, samples = posterior.prior, varying(posterior.draws)
    if getattr(prior, "automatic", False):
        room = samples["memberships"].shape[-1]
        samples = {
            n: v for n, v in samples.items() if room not in v.shape[2:] and n != "block_rates"
        }
        samples.pop("attribute_shares", None)
    pairs = probed_pairs(as_modelled(prior, posterior.graph), CHECKED_ELEMENTS)
    chances = over_draws(posterior.draws, lambda params: pair_probabilities(prior, params, pairs))
    return {repr(name): array for name, array in samples.items()} | {PAIRS: chances}


def _mixing(posterior: PosteriorRecord) -> Diagnosis:
    draws = posterior.draws
    more = "Run longer chains: raise warmup, and sweeps (Gibbs), draws (NUTS) or steps."
    if shape(draws)[1] < LEAST_DRAWS:
        message = f"{shape(draws)[1]} draws a chain are too few to show whether the chains mix."
        return Diagnosis((Finding("ess", message, more),))
    r_hats, sizes, names = mixing_statistics(compared_quantities(posterior))
    if not names:
        return Diagnosis((Finding("r_hat", "No chain moved at all.", more),))
    worst, fewest = r_hats.max(), sizes.min()
    by_name = pd.Series(r_hats, names).groupby(level=0).max().sort_values(ascending=False)
    measures = {"r_hat": float(worst), "ess": float(fewest)}
    measures |= {"r_hat_pairs": float(by_name[PAIRS])} if PAIRS in by_name else {}
    findings = []
    if worst > R_HAT_LIMIT and (after := _aligned_r_hat(posterior)) - 1 < (worst - 1) / 2:
        message = (
            f"The chains number the communities, or turn the space, differently: R-hat is "
            f"{worst:.2f}, and {after:.2f} once aligned. Means over these draws are meaningless."
        )
        return Diagnosis((Finding("unaligned", message, "Fit with align=True."),), measures)
    if worst > R_HAT_LIMIT:
        failed = (f"{name} ({value:.2f})" for name, value in by_name[by_name > R_HAT_LIMIT].items())
        passed = ", ".join(by_name.index[by_name <= R_HAT_LIMIT]) or "nothing"
        message = (
            f"The chains disagree: R-hat is above {R_HAT_LIMIT} for {', '.join(failed)}, which is "
            f"{np.mean(r_hats > R_HAT_LIMIT):.0%} of the values checked. They agree on {passed}."
        )
        advice = f"{more} If it stays high, the posterior has several modes: try fewer communities."
        findings.append(Finding("r_hat", message, advice))
    if fewest < LEAST_ESS:
        message = (
            f"The draws of {names[sizes.argmin()]} are worth as few as {fewest:.0f} independent "
            f"ones; intervals need {LEAST_ESS}."
        )
        findings.append(Finding("ess", message, more))
    return Diagnosis(tuple(findings), measures)


def _aligned_r_hat(posterior: PosteriorRecord) -> float:
    draws = copy.deepcopy(posterior.draws)
    pairs = ObservedPairs(as_modelled(posterior.prior, posterior.graph))
    model = JointModel(posterior.prior, pairs, posterior.measurement, posterior.observations)
    with isolated(0):
        align_draws(model, draws, {})
    return float(
        mixing_statistics(compared_quantities(replace(posterior, draws=draws)))[0].max(initial=1)
    )


def _divergences(draws: Draws) -> Diagnosis:
    if "diverging" not in draws.stats:
        return Diagnosis()
    diverging = draws.stats["diverging"]
    finding = Finding(
        "divergences",
        f"{diverging.sum()} of {diverging.size:,} draws diverged, so the chains may have missed "
        "part of the posterior.",
        "Use NUTS(target_accept=0.95), or a larger concentration.",
    )
    return Diagnosis((finding,) * bool(diverging.any()), {"divergences": float(diverging.sum())})


def _optimisation(loss_trace: LossTrace, engine: str) -> Diagnosis:
    """Judge each run that used all its steps by the rise from its third quarter to its last."""
    quantity, traces, stopped = loss_trace
    steps, advice = traces.shape[1], f"Raise {engine}'s steps."
    if steps < LEAST_STEPS:
        message = f"{steps} steps are too few to show that the {quantity} has settled."
        return Diagnosis((Finding("not_converged", message, advice),))
    rise = 0.0
    for trace in traces[~stopped]:
        earlier, later = trace[-2 * (steps // 4) :].reshape(2, -1)
        gain = later.mean() - earlier.mean()
        if gain > 3 * np.sqrt((np.diff(earlier).var() + np.diff(later).var()) / (2 * len(later))):
            rise = max(rise, gain / max(abs(later.mean()), 1))
    message = f"The {quantity} was still rising, by {rise:.1%} in the last quarter of the steps."
    findings = (Finding("not_converged", message, advice),) * bool(rise > RISE_LIMIT)
    return Diagnosis(findings, {"final_rise": float(rise)})


def _communities(memberships: np.ndarray, automatic: bool) -> Diagnosis:
    if automatic:
        room, occupied = memberships.shape[1], np.unique(memberships.argmax(1))
        message = f"All {room} communities that the prior has room for are occupied."
        full = Finding("no_room", message, "There may be more: raise most_communities.")
        kept = memberships[:, occupied] / memberships[:, occupied].sum(1, keepdims=True)
        return _communities(kept, False) + Diagnosis((full,) * (len(occupied) == room))
    size = memberships.shape[1]
    if size == 1:
        return Diagnosis()
    # 1 if each node lies wholly in one community, and 0 if all nodes are alike.
    contrast = memberships.var(0).sum() / max(1 - np.square(memberships.mean(0)).sum(), 1e-3)
    empty = size - len(np.unique(memberships.argmax(1)))
    measures = {"empty_communities": float(empty), "membership_contrast": float(contrast)}
    if contrast < LEAST_CONTRAST:
        message = "All nodes have nearly the same memberships, so the communities say nothing."
        advice = "Lower the concentration, or use fewer communities. The graph may have none."
        return Diagnosis((Finding("collapsed", message, advice),), measures)
    message = (
        f"{empty} of the {size} communities {'is' if empty == 1 else 'are'} no node's main one."
    )
    finding = Finding("empty_communities", message, f"Try communities={size - empty}.")
    return Diagnosis((finding,) * bool(empty), measures)
