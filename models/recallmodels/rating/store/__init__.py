"""The current ratings, in flat arrays.

`Ratings` is the interface. `layout` describes the arrays, `writes` changes them one rating at a
time and `bulk` many at once, on top of the containers in `lists` and `directory`.

Answers depend only on the current ratings, to 1e-9: a value is a whole number of ticks, at least
eight decimal digits of the scale's span. A user or item with no ratings gives up its slot, so an
erasure leaves no key or id. A write that meets damaged arrays raises `BrokenInvariant`.

An item lists only its newest raters, and is refilled from the users' lists if withdrawals drain
it. That, erasing an item with more raters than it lists, and applying retention each take a pass
over all users. Choosing a user's newest ratings takes a pass over all of theirs.
"""
