# Counts are summed over gateways before they are divided, so that a quiet gateway weighs no more than its traffic.
# To combine versions, do the same with the `rate5m` series. With no traffic, a ratio is absent, and not zero.
groups:
  - name: sayable-rates
    rules:
      - record: model_version_stage:sayable_replies_scored:rate5m
        expr: sum by (model, version, stage) (rate(sayable_replies_scored_total[5m]))

      - record: model_version_stage:sayable_replies_with_list:rate5m
        expr: sum by (model, version, stage) (rate(sayable_replies_with_list_total[5m]))

      - record: model_version_stage:sayable_lur:ratio_rate5m
        expr: |
          model_version_stage:sayable_replies_with_list:rate5m
          / (model_version_stage:sayable_replies_scored:rate5m > 0)

      - record: model_version_stage:sayable_reading_ease:mean5m
        expr: |
          sum by (model, version, stage) (rate(sayable_reading_ease_sum[5m]))
          / (sum by (model, version, stage) (rate(sayable_reading_ease_count[5m])) > 0)

      - record: model_version_stage:sayable_reply_words:mean5m
        expr: |
          sum by (model, version, stage) (rate(sayable_reply_words_sum[5m]))
          / (model_version_stage:sayable_replies_scored:rate5m > 0)

      - record: model_version_outcome:sayable_requests:rate5m
        expr: sum by (model, version, outcome) (rate(sayable_requests_total[5m]))

      - record: model_version_le:sayable_first_sentence_seconds_bucket:rate5m
        expr: sum by (model, version, le) (rate(sayable_first_sentence_seconds_bucket[5m]))

      - record: model_version:sayable_first_sentence_seconds:p95_5m
        expr: histogram_quantile(0.95, model_version_le:sayable_first_sentence_seconds_bucket:rate5m) >= 0
