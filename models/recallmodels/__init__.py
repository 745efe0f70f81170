"""The maths of recallstream: `recall`, `rating` and their `evaluation`. No I/O, no servers."""
