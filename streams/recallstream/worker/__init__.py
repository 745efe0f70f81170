"""The production process. `app` wires the parts together; start reading there."""
