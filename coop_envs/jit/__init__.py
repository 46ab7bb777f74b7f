"""What compiled code is built from: cached kernels, random streams, and the products that networks play with."""
