# @package _global_
estimator: ensemble
