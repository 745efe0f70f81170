"""HTTP beside Kafka: health, metrics, the same two questions, and the console."""
