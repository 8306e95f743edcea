# A log is short, so most of its windows are played with their run times changed by chance.
varied: { level: null, randomised: 0.9, steps: null, gate: null }
