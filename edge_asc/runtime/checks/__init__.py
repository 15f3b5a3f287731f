"""Is this device fit to listen? Its engines, memory and speed, measured on it."""
