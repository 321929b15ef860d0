# @package _global_
estimator: trained
