# @package _global_
estimator: sandwich
