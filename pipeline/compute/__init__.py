"""Where work runs: threads, decoding processes, devices and Dask."""
