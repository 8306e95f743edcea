# @package _global_
# Changes nothing. Hydra needs a name to look for tuned/EXPERIMENT_AGENT.yaml.
