from torch.nn.functional import logsigmoid

import labelwise


class Focal(labelwise.Loss):
    def __init__(self, link, gamma):
        super().__init__(link)
        self.gamma = gamma

    def cells(self, logits, beta, targets):
        margin = (2 * targets - 1) * logits
        return -((-margin).sigmoid() ** self.gamma) * logsigmoid(margin)
