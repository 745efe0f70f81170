"""Rows that need Apache Kafka and Redis."""
