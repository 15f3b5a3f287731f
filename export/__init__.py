"""What `make export` packages for a device."""
