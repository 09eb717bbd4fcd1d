"""The Delta tables of an output folder, and the rules for changing them."""
