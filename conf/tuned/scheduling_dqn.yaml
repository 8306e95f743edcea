# @package _global_
steps: 2000000
