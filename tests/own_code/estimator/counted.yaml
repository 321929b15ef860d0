name: counted
_target_: counting.Counted
share: 0.5
