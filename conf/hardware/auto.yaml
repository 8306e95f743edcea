device: auto
threads: null # for torch on the CPU; null chooses by the network and the cores
