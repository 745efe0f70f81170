"""What the operator's commands do: status, check, dead letters, import, remap and replay."""
