# @package _global_
steps: 1500000
