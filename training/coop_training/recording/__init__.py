"""What torch computes in a call, its backward pass too, as a tape that runs without torch or Python."""
