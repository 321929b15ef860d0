import labelwise


class Counted(labelwise.Estimator):
    """a + b is a share of the training images."""

    STATE = ("strength",)

    @classmethod
    def fit(cls, train, targets, random, share):
        return cls(strength=float(share * len(train)))

    def log_strength(self, logits, inputs):
        return self.strength.log().expand_as(logits)
