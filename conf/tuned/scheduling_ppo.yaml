# @package _global_
steps: 3000000
