"""How ties are reported, p(reports | G), and the posterior over G that follows."""
