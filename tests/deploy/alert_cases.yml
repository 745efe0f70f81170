# For `promtool test rules`. Each case states every alert that is firing.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a busy service with small blemishes is quiet
    interval: 1m
    input_series:
      - { series: 'up{job="recallstream", instance="a"}', values: 1x60 }
      - { series: 'recallstream_ready{instance="a"}', values: 1x20 0 0 1x40 }
      - { series: 'recallstream_ingest_lag{instance="a", topic="t"}', values: 60000x60 }
      - { series: 'recallstream_ingest_lag{instance="b", topic="t"}', values: 60000x60 }
      - { series: 'recallstream_ingest_lag{instance="a", topic="idle"}', values: 0x60 }
      - { series: 'recallstream_ingested_total{instance="a", topic="t"}', values: 0+900x60 }
      - { series: 'recallstream_request_lag{type="trigger"}', values: 900x60 }
      - { series: 'recallstream_answers_total{type="recall"}', values: 0+1000x60 }
      - { series: 'recallstream_stale_answers_total{type="recall"}', values: 0+40x60 }
      - { series: 'recallstream_answer_seconds_bucket{type="recall", le="1.0"}', values: 0+995x60 }
      - { series: 'recallstream_answer_seconds_bucket{type="recall", le="2.5"}', values: 0+1000x60 }
      - { series: 'recallstream_answer_seconds_bucket{type="recall", le="+Inf"}', values: 0+1000x60 }
      - { series: 'recallstream_dead_letters_total{reason="empty"}', values: 1x10 2x50 }
      - { series: 'recallstream_redis_bytes{what="used"}', values: 90x60 }
      - { series: 'recallstream_redis_bytes{what="limit"}', values: 0x60 }
      - { series: recallstream_rereads_total, values: 3x60 }
    promql_expr_test:
      - expr: max_over_time(ALERTS{alertstate="firing"}[1h])
        eval_time: 60m
        exp_samples: []

  - name: an overloaded service
    interval: 1m
    input_series:
      - { series: 'recallstream_ready{instance="a"}', values: 1x20 }
      - { series: 'recallstream_ingest_lag{topic="t"}', values: 200000x20 }
      - { series: 'recallstream_ingested_total{topic="t"}', values: 0+900x20 }
      - { series: 'recallstream_request_lag{instance="a", type="trigger"}', values: 900x20 }
      - { series: 'recallstream_request_lag{instance="b", type="trigger"}', values: 900x20 }
      - { series: 'recallstream_answers_total{type="recall"}', values: 0+1000x20 }
      - { series: 'recallstream_stale_answers_total{type="recall"}', values: 0+60x20 }
      - { series: 'recallstream_answer_seconds_bucket{type="recall", le="1.0"}', values: 0+980x20 }
      - { series: 'recallstream_answer_seconds_bucket{type="recall", le="2.5"}', values: 0+1000x20 }
      - { series: 'recallstream_answer_seconds_bucket{type="recall", le="+Inf"}', values: 0+1000x20 }
      - { series: 'recallstream_dead_letters_total{reason="unmapped"}', values: 0+1x20 }
      - { series: 'recallstream_redis_bytes{what="used"}', values: 90x20 }
      - { series: 'recallstream_redis_bytes{what="limit"}', values: 100x20 }
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="RecallstreamIngestBehind"}', value: 1 }
          - { labels: '{alertname="RecallstreamRequestsWaiting"}', value: 1 }
          - { labels: '{alertname="RecallstreamSlowAnswers"}', value: 1 }
          - { labels: '{alertname="RecallstreamStaleAnswers"}', value: 1 }
          - { labels: '{alertname="RecallstreamDeadLetters"}', value: 1 }
          - { labels: '{alertname="RecallstreamRedisNearlyFull"}', value: 1 }

  - name: one failure in scoring is reported, for half an hour
    interval: 1m
    input_series:
      - { series: recallstream_ready, values: 1x50 }
      - { series: 'recallstream_answers_total{status="invalid", type="recall"}', values: 0+5x50 }
      - { series: 'recallstream_answers_total{status="error", type="recall"}', values: 0x9 1x40 }
    promql_expr_test:
      - { expr: *firing, eval_time: 9m, exp_samples: [] }
      - expr: *firing
        eval_time: 11m
        exp_samples: [{ labels: '{alertname="RecallstreamScoringFailed"}', value: 1 }]
      - { expr: *firing, eval_time: 45m, exp_samples: [] }

  - name: workers that stop
    interval: 1m
    input_series:
      - { series: 'up{job="recallstream", instance="a"}', values: 1x4 0x20 }
      - { series: 'recallstream_ready{job="recallstream", instance="b"}', values: 1x4 0x20 }
      - { series: 'recallstream_request_lag{instance="a", type="trigger"}', values: 0x4 stale }
      - { series: 'recallstream_ingest_lag{instance="b", topic="t"}', values: 0x4 1x20 }
    promql_expr_test:
      - { expr: *firing, eval_time: 7m, exp_samples: [] }
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="RecallstreamDown"}', value: 1 }
          - { labels: '{alertname="RecallstreamWorkerUnwell"}', value: 2 }
          - { labels: '{alertname="RecallstreamRoleGone"}', value: 1 }
          - { labels: '{alertname="RecallstreamIngestStalled"}', value: 1 }

  - name: a loss is reported from its first sample, for half an hour, and again when it grows
    interval: 1m
    input_series:
      - { series: recallstream_ready, values: 1x70 }
      - { series: recallstream_rereads_total, values: 0x9 1x60 }
      - { series: 'recallstream_skipped_offsets_total{topic="t"}', values: _x10 7x49 9x10 }
    promql_expr_test:
      - expr: *firing
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="RecallstreamRedisLostEvents"}', value: 1 }
          - &skipped { labels: '{alertname="RecallstreamMessagesSkipped"}', value: 1 }
      - { expr: *firing, eval_time: 50m, exp_samples: [] }
      - { expr: *firing, eval_time: 65m, exp_samples: [*skipped] }
