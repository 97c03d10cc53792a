"""How it is computed: SVI, MCMC, training, Eq. 11 and label alignment."""
