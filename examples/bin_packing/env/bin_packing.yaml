_target_: bin_packing.BinPacking
name: bin_packing
data: null # a file with one instance on each line: its items' sizes, with commas between; null generates them
level: null # the one that the policy is judged on; null is all alike
levels: { short: 50, medium: 100, long: 200 } # numbers of items
capacity: 100 # of a bin
catalogue: [18, 25, 32, 40, 55] # the sizes of generated items, all equally likely
validation_instances: 256
test_instances: 1000
