"""What the tables call each loss, score and figure, in the order of their rows."""

LOSSES = {
    "bce": "BCE",
    "bce_softmax": "BCE (softmax)",
    "asl": "ASL",
    "typeii_bell": "Type II (a, b > 1)",
    "gibbs": "Gibbs",
    "typeii": "Type II",
    "mule": "MULE",
}

SCORES = {
    "maxlogit": "MaxLogit",
    "msp": "MSP",
    "odin": "ODIN",
    "mahalanobis": "Mahalanobis",
    "lof": "LOF",
    "isolation_forest": "Isolation Forest",
    "jointenergy": "JointEnergy",
    "evidence1": "Evidence₁",
    "evidence2": "Evidence₂",
}

PRECISIONS = {"image_ap": "Per-image AP", "map": "mAP", "micro_ap": "Micro AP"}


def loss_title(name: str, variant: str = "") -> str:
    return ", ".join(filter(None, [LOSSES.get(name, name), variant]))


def score_title(name: str) -> str:
    return SCORES.get(name, name)
