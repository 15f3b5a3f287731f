"""The network behind a graph front end: its shape, fitting, calibration and int8 form."""
