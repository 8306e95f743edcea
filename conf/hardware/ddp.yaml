device: auto # gpu gives each process a GPU of its own
threads: null # for torch in each process; null shares out the cores
processes: 2 # on this machine; each has agent.envs environments, and an update averages over them all
