"""One eye's visits in, a status with its evidence out. Pure functions throughout."""
