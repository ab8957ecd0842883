"""One training loop for every model, device and number of workers. It knows nothing of Ray."""
