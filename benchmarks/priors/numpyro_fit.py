"""NumPyro's NUTS on the MMSBM, for the job on standard input. It runs in NumPyro's Python."""

import json
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS

job = json.load(sys.stdin)
nodes, size = job["nodes"], job["communities"]
links = np.zeros((nodes, nodes))
links[tuple(np.transpose(job["edges"]))] = 1
upper = np.triu_indices(nodes, 1)


def model() -> None:
    shares = numpyro.sample("memberships", dist.Dirichlet(jnp.full((nodes, size), job["alpha"])))
    rates = numpyro.sample("block_rates", dist.Beta(jnp.ones(size), 1.0))
    chance = shares @ jnp.where(jnp.eye(size), rates, job["delta"]) @ shares.T
    numpyro.sample("edges", dist.Bernoulli(chance[upper]), obs=links[upper])


def timed(seed: int) -> tuple[float, dict[str, list]]:
    began = time.process_time()
    sampler.run(jax.random.PRNGKey(seed))
    samples = {name: np.asarray(array) for name, array in sampler.get_samples().items()}
    return time.process_time() - began, {name: array.tolist() for name, array in samples.items()}


sampler = MCMC(NUTS(model), num_warmup=500, num_samples=1000, progress_bar=False)
json.dump([timed(job["seed"] + chain) for chain in range(job["chains"])], sys.stdout)
