# @package _global_
steps: 60000
