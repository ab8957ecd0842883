"""What models are built from: packed sequences, batches, layers, the CRF and their kernels."""
