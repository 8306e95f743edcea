# A log is short, so in most of its episodes each user's jobs are moved in time by chance.
varied: { level: null, randomised: 0.9, steps: null, gate: null }
