# @package _global_
estimator: delta
