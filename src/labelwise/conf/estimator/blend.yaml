# @package _global_
estimator: blend
