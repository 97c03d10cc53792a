"""The block models' own Markov chain, which the engine ``"gibbs"`` runs. See `chain`."""
