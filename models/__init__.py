"""What is believed: graph priors, likelihoods and the attention network."""
