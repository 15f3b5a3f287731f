"""Front ends: a frame of samples in, a vector of features out."""
