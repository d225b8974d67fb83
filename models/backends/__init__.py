"""Device-specific kernels, and the selection of engine, device, threads and seeds."""
