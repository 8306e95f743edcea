table: true # a value for each state and action, for agent=tabular
