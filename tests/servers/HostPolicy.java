import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topics as hosted brokers do. Words in a topic's name make it stricter. */
public class HostPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        int cap = request.topic().contains("narrow") ? 2_000_000 : 8_000_000;
        if (Integer.parseInt(request.configs().getOrDefault("max.message.bytes", "0")) > cap) {
            throw new PolicyViolationException("max.message.bytes is over " + cap);
        }
        if (request.topic().contains("fixed") && request.configs().containsKey("cleanup.policy")) {
            throw new PolicyViolationException("cleanup.policy may not be set");
        }
        if (request.topic().contains("full")) {
            throw new PolicyViolationException("this plan allows no more partitions");
        }
    }

    public void configure(java.util.Map<String, ?> configs) {}

    public void close() {}
}
