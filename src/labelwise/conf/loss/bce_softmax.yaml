# Cross-entropy on a softmax over two logits a label.
name: bce_softmax
_target_: labelwise.BCELoss
link: logit_pair
