# @package _global_
steps: 80000
