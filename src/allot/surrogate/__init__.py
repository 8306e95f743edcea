"""A model of a service's reward, and a careful search on it. The online tuner and `env=autotune` share them."""
