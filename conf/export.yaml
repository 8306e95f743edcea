defaults:
  - quiet_hydra
  - _self_

policy: ??? # a run folder, a policy file or runs:/ID
out: policy.onnx # the file to write
