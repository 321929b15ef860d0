# @package _global_
estimator: laplace
