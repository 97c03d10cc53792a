"""The checks behind `Posterior.diagnose`. docs/diagnostics.md explains each threshold."""

from __future__ import annotations

import copy
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from bgat_pyro.checks.diagnosis import Diagnosis, Finding
from bgat_pyro.inference.engines.alignment import align_draws
from bgat_pyro.inference.engines.chains import LossTrace, LossTraces
from bgat_pyro.inference.engines.draws import over_draws, shape, varying
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.models.priors.pairs import as_modelled, uniform_pairs
from bgat_pyro.models.priors.redraw import pair_probabilities
from bgat_pyro.models.protocols import Draws, HasMemberships, has_likelihood

if TYPE_CHECKING:
    from bgat_pyro.posterior import Posterior

R_HAT_LIMIT = 1.05
LEAST_ESS = 100
RISE_LIMIT = 0.01
LEAST_STEPS = 30
LEAST_AGREEMENT = 0.9
LEAST_CONTRAST = 0.05
CHECKED_ELEMENTS = 300
COMPARED_PAIRS = 2000
LEAST_DRAWS = 8


def diagnose(posterior: Posterior) -> Diagnosis:
    """Run the checks that suit the kind of draws."""
    draws, result = posterior.draws, Diagnosis()
    if not has_likelihood(posterior.prior) or not draws.samples:
        return result
    if draws.kind == "mcmc":
        result += _mixing(posterior) + _divergences(draws)
    if isinstance(posterior.engine, LossTraces) and draws.history:
        result += _optimise(posterior.engine.loss_trace(draws), type(posterior.engine).__name__)
    if draws.kind == "variational" and shape(draws)[0] > 1:
        result += _restarts(posterior)
    if isinstance(posterior.prior, HasMemberships):
        result += _communities(posterior.memberships) + _room(posterior)
    return result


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


def _identified(posterior: Posterior) -> dict[str, np.ndarray]:
    """Return the draws of each site, without the empty communities that ``"auto"`` has room for."""
    samples = varying(posterior.draws)
    if not getattr(posterior.prior, "automatic", False):
        return samples
    prior: Any = posterior.prior
    kept = posterior.kept_communities
    samples["block_rates"] = posterior.derive(lambda draw: prior.block_matrix(draw)[kept][:, kept])
    samples.pop("attribute_shares", None)
    return samples | {
        name: samples[name][..., kept] for name in ("memberships", "community_weights")
    }


def _mixing(posterior: Posterior) -> Diagnosis:
    draws = posterior.draws
    more = "Run longer chains: raise warmup, and sweeps (Gibbs), draws (NUTS) or steps."
    if shape(draws)[1] < LEAST_DRAWS:
        message = f"{shape(draws)[1]} draws a chain are too few to show whether the chains mix."
        return Diagnosis((Finding("ess", message, more),))
    r_hats, sizes, names = mixing_statistics(_identified(posterior))
    if not names:
        return Diagnosis((Finding("r_hat", "No chain moved at all.", more),))
    worst, fewest = r_hats.max(), sizes.min()
    measures = {"r_hat": float(worst), "ess": float(fewest)}
    findings = []
    if worst > R_HAT_LIMIT and (after := _aligned_r_hat(posterior)) - 1 < (worst - 1) / 2:
        message = (
            f"The chains number the communities, or turn the space, differently: R-hat is "
            f"{worst:.2f}, and {after:.2f} once aligned. Means over these draws are meaningless."
        )
        return Diagnosis((Finding("unaligned", message, "Fit with align=True."),), measures)
    if worst > R_HAT_LIMIT:
        message = (
            f"The chains disagree: R-hat reaches {worst:.2f} in {names[r_hats.argmax()]!r}, and "
            f"is above {R_HAT_LIMIT} for {np.mean(r_hats > R_HAT_LIMIT):.0%} of the values checked."
        )
        advice = f"{more} If it stays high, the posterior has several modes: try fewer communities."
        findings.append(Finding("r_hat", message, advice))
    if fewest < LEAST_ESS:
        message = (
            f"The draws of {names[sizes.argmin()]!r} are worth as few as {fewest:.0f} independent "
            f"ones; intervals need {LEAST_ESS}."
        )
        findings.append(Finding("ess", message, more))
    return Diagnosis(tuple(findings), measures)


def _aligned_r_hat(posterior: Posterior) -> float:
    draws = copy.deepcopy(posterior.draws)
    with isolated(0):
        align_draws(posterior.prior, as_modelled(posterior.prior, posterior.graph), draws, {})
    return float(mixing_statistics(_identified(replace(posterior, draws=draws)))[0].max(initial=1))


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


def _optimise(loss_trace: LossTrace, engine: str) -> Diagnosis:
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


def _restarts(posterior: Posterior) -> Diagnosis:
    """Compare the restarts' mean edge probabilities, which no relabelling affects."""
    prior, generator = posterior.prior, np.random.default_rng(0)
    pairs = uniform_pairs(as_modelled(prior, posterior.graph), COMPARED_PAIRS, generator)
    chances = over_draws(posterior.draws, lambda params: pair_probabilities(prior, params, pairs))
    means, noise = chances.mean(1), chances.var(1).sum(1) / chances.shape[1]
    # The share of the variation between pairs that two restarts have in common, less the part
    # that their finite draws add. Posterior spread counts too, so that flat fits can agree.
    totals = ((chances - means.mean()) ** 2).mean(1).sum(1) + 1e-30
    agreement = min(
        1
        - max(((means[a] - means[b]) ** 2).sum() - noise[a] - noise[b], 0) / (totals[a] + totals[b])
        for a, b in combinations(range(len(means)), 2)
    )
    finding = Finding(
        "restarts_disagree",
        f"SVI's restarts ended at different fits: their edge probabilities agree to {agreement:.2f}"
        ", where 1 is fully. Each guide covers one mode and understates the uncertainty.",
        "Keep several restarts, whose draws are pooled, or try fewer communities.",
    )
    findings = (finding,) * bool(agreement < LEAST_AGREEMENT)
    return Diagnosis(findings, {"restart_agreement": float(agreement)})


def _room(posterior: Posterior) -> Diagnosis:
    if not getattr(posterior.prior, "automatic", False):
        return Diagnosis()
    room = posterior.draws.samples["memberships"].shape[-1]
    finding = Finding(
        "no_room",
        f"All {room} communities that the prior has room for are occupied, so there may be more.",
        "Raise most_communities.",
    )
    return Diagnosis((finding,) * (len(posterior.kept_communities) == room))


def _communities(memberships: np.ndarray) -> Diagnosis:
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
