"""From encoded rows to a bag: draws, out-of-bag votes, the choice of architectures, calibration."""
