"""`lsmkv demo`: four workloads on synthetic data, and what the engine did to serve them."""
