from dataclasses import dataclass


@dataclass(frozen=True)
class PerturbationDescription:
    name: str


class Perturbation:
    pass


class Lowercase(Perturbation):
    name = "lowercase"


class Typos(Perturbation):
    name = "typos"

    @dataclass(frozen=True)
    class Description(PerturbationDescription):
        prob: float = 0.0


class Style(Perturbation):
    name = "style"

    @dataclass(frozen=True)
    class Description(PerturbationDescription):
        suffix: str = ""
