"""Measuring a batch of tags by a person's answers to a random sample of it. Nothing here needs torch.

    data/tags → sample → questions → bounds → findings

`data/tags` streams the tags, `sample` draws from them, `questions` is the table that the person fills in,
`bounds` turns counts into intervals, and `findings` says what those show.
"""
