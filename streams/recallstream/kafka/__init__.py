"""Kafka, through aiokafka: connections, topics, delivery and dead letters."""
