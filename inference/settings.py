"""How the classifier is trained and guided, and how many draws Eq. 11 takes."""

from dataclasses import dataclass

from bgat_pyro.models.settings import check_count, check_positive, describe


@dataclass(frozen=True, repr=False)
class Training:
    """How the classifier is trained.

    Parameters
    ----------
    epochs
        Steps of Adam, on drawn graphs. By default 60, or for `ResidualGAT` 5 to 300 by the number
        of labels. With 200 labels or more, `ResidualGAT` may stop sooner.
    learning_rate, weight_decay
        Adam's. The decay is the L2 penalty of the weights' Gaussian prior. Below 200 labels,
        `ResidualGAT` takes 0.15 of the rate.
    warm_up
        Steps on the observed graph before the prior is fitted, from the classifier's softmax.
    refit_every
        Refit the prior from the classifier's softmax after this many steps. None fits it once.
    """

    epochs: int | None = None
    learning_rate: float = 0.02
    weight_decay: float = 5e-4
    warm_up: int = 0
    refit_every: int | None = None

    __repr__ = describe

    def __post_init__(self) -> None:
        if self.epochs is not None:
            check_count("epochs", self.epochs)
        check_count("warm_up", self.warm_up, least=0)
        check_positive("learning_rate", self.learning_rate)
        if self.weight_decay:
            check_positive("weight_decay", self.weight_decay)
        if self.refit_every is not None:
            check_count("refit_every", self.refit_every)


@dataclass(frozen=True, repr=False)
class Guidance:
    """How the experts' stack guides the classifier.

    Parameters
    ----------
    offset
        The weight of the stack's scores in the logits. The classifier learns what they miss, and
        with 0 it answers alone, from what the stack has taught it.
    unlabelled
        The weight of a squared-error pull of the unlabelled nodes' predictions towards the stack's.
        It fades past 100 labels. With 0 the classifier learns from the labels only.
    """

    offset: float = 1.0
    unlabelled: float = 2.0

    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("offset", "unlabelled"):
            if getattr(self, name):
                check_positive(name, getattr(self, name))


@dataclass(frozen=True, repr=False)
class Averaging:
    """The numbers of draws in Eq. 11.

    Parameters
    ----------
    parameters
        V, draws of ζ. No more are used than the engine gave, so MAP uses one.
    graphs
        N_G, graphs for each ζ.
    weights
        S, draws of W: the experts' weights, the stack, the class shares and the network's dropout.
        Every graph meets the same S draws.
    """

    parameters: int = 2
    graphs: int = 2
    weights: int = 8

    __repr__ = describe

    def __post_init__(self) -> None:
        for name in ("parameters", "graphs", "weights"):
            check_count(name, getattr(self, name))
