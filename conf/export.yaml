defaults:
  - quiet_hydra
  - _self_

policy: ??? # a run or evaluation folder, a policy file or runs:/ID
format: onnx # the policy as a model; or slurm, for a cluster's queue order
rule: null # a rule's name, or policy; null follows the recommendation
out: null # the file to write, or the folder; null is policy.onnx, or a folder named after the format
