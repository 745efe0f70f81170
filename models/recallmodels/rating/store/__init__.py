"""The current ratings, in flat arrays.

`Ratings` is the interface. `layout` describes the arrays, `writes` changes them one rating at a
time and `bulk` many at once, on top of the containers in `lists` and `directory`.
"""
