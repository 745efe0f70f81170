"""Redis, which holds the truth. `layout` says what is where; `lua/` has the rules of merging."""
