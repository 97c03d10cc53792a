"""Release 0.1.0's NUTS, for the job on standard input. It runs with that release on the path."""

import json
import sys
import time

import bgat_pyro as bp

job = json.load(sys.stdin)
graph = bp.Graph(job["edges"])
prior = bp.MMSBM(job["communities"], job["alpha"], off_diagonal=job["delta"])
bp.fit_prior(prior, graph, bp.NUTS(1, 1, 1))
runs = []
for chain in range(job["chains"]):
    began = time.process_time()
    samples = bp.fit_prior(prior, graph, bp.NUTS(chains=1), job["seed"] + chain).draws.samples
    runs.append((time.process_time() - began, {name: a[0].tolist() for name, a in samples.items()}))
json.dump(runs, sys.stdout)
