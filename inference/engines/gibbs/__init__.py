"""The engine ``"gibbs"``, and the block models' Markov chain that it runs. See `chain`."""
