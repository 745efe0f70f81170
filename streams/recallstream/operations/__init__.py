"""What the operator's commands do: status, check and dead letters."""
