"""The service around `recallmodels`: events, the Redis store, Faust agents, HTTP and commands."""
