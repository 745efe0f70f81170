# For one deployment, scraped as the job "recallstream". Each description says what to do.
groups:
  - name: recallstream
    rules:
      - alert: RecallstreamDown
        expr: absent(recallstream_ready == 1)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No worker is ready.
          description: >-
            Run `recallstream status`, which names the server or the lost state. If it finds no
            problem, check the scrape's token.

      - alert: RecallstreamWorkerUnwell
        expr: up{job="recallstream"} == 0 or recallstream_ready == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is not ready, or can't be scraped."
          description: >-
            Read its log. If it keeps restarting, check its memory limit.

      - alert: RecallstreamRoleGone
        expr: >-
          group by (type) (max_over_time(recallstream_request_lag[6h]))
          unless group by (type) (recallstream_request_lag)
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: No worker answers a {{ $labels.type }} any more.
          description: >-
            Start one. If the role was retired, the alert ends after 6 hours.

      # Every worker reports the whole lag, so it is not summed.
      - alert: RecallstreamIngestStalled
        expr: >-
          max by (topic) (recallstream_ingest_lag) > 0
          unless sum by (topic) (rate(recallstream_ingested_total[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Events wait in {{ $labels.topic }}, and none is being stored.
          description: >-
            See `recallstream status`: Redis may be full, or no worker ingests. A producer's open
            transaction also holds back what follows it.

      - alert: RecallstreamIngestBehind
        expr: max by (topic) (recallstream_ingest_lag) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Ingest is {{ $value | humanize }} events behind on {{ $labels.topic }}.
          description: >-
            Expected during a backfill. Otherwise add `ingest` workers, unless Redis' CPU is the
            limit.

      - alert: RecallstreamRequestsWaiting
        expr: sum by (type) (recallstream_request_lag) > 1000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} requests of type {{ $labels.type }} wait."
          description: >-
            Add workers of that role. Have callers set `expires`, so that a backlog clears quickly.

      - alert: RecallstreamSlowAnswers
        expr: >-
          histogram_quantile(0.99,
          sum by (type, le) (rate(recallstream_answer_seconds_bucket[5m]))) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of {{ $labels.type }} answers take more than a second.
          description: >-
            If requests wait, add workers. If none does, check the producers' clocks, and look for
            very large requests.

      - alert: RecallstreamStaleAnswers
        expr: >-
          sum by (type) (rate(recallstream_stale_answers_total[5m]))
          / sum by (type) (rate(recallstream_answers_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.type }} answers are stale."
          description: >-
            Cure the ingest lag, or raise `max_wait`.

      - alert: RecallstreamScoringFailed
        expr: sum by (type) (increase(recallstream_answers_total{status="error"}[30m])) > 0
        labels: { severity: critical }
        annotations:
          summary: A bug in scoring has left {{ $labels.type }} answers empty.
          description: >-
            It is a bug: report the traceback that follows `Scoring failed` in the log. Another
            `method` may avoid it meanwhile.

      - alert: RecallstreamDeadLetters
        expr: sum by (reason) (rate(recallstream_dead_letters_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Messages keep being refused as {{ $labels.reason }}.
          description: >-
            Run `recallstream dead-letters list`, fix the cause and resend.

      - alert: RecallstreamRedisNearlyFull
        expr: >-
          max(recallstream_redis_bytes{what="used"})
          / max(recallstream_redis_bytes{what="limit"} > 0) > 0.85
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Redis uses {{ $value | humanizePercentage }} of its maxmemory.
          description: >-
            Raise maxmemory, or lower `retention`. When Redis is full, events wait in Kafka.

      - alert: RecallstreamRedisLostEvents
        expr: sum(increase(recallstream_rereads_total[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Redis lost events, and workers are reading them from Kafka again.
          description: >-
            Workers repair it from Kafka. Expected after a failover or a restore; otherwise check
            Redis' persistence.

      # The series appears at the first loss, which increase() alone would miss.
      - alert: RecallstreamMessagesSkipped
        expr: >-
          sum by (topic) (increase(recallstream_skipped_offsets_total[30m]) > 0
          or (recallstream_skipped_offsets_total
          unless last_over_time(recallstream_skipped_offsets_total[1h] offset 30m))) > 0
        labels: { severity: critical }
        annotations:
          summary: Kafka deleted messages of {{ $labels.topic }} before they were used.
          description: >-
            Raise the topic's retention. For writes, restore an export or import them again.
