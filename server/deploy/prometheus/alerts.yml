# An alert on a share also needs a least count, so that a few replies on a quiet night wake nobody.
groups:
  - name: sayable-replies
    rules:
      # Base models write lists by nature, so only adapters are held to this.
      - alert: SayableRawListRateHigh
        expr: |
          (sum by (model, version) (increase(sayable_replies_with_list_total{stage="raw", version!="base"}[15m])) >= 10)
          / (sum by (model, version) (increase(sayable_replies_scored_total{stage="raw"}[15m])) >= 50)
          > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }}@{{ $labels.version }} writes a list in {{ $value | humanizePercentage }} of replies"
          description: |
            Repair turns these into prose, but they are longer and harder to follow than a reply written for speech.
            If the version is new, run `sayable adapters rollback {{ $labels.model }}`.
            If not, the system prompt or the callers' questions have changed. Capture some replies, and train on them.

      - alert: SayableListSpoken
        expr: sum by (model, version) (increase(sayable_replies_with_list_total{stage="spoken"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A list from {{ $labels.model }} (version {{ $labels.version }}) reached a caller"
          description: |
            First look for a client that sends `X-Sayable-Repair: off`.
            Otherwise repair missed a list. Find the reply in your agent's transcript, by the time of a log line with
            `raw_list` true, and report it with what `sayable speak` makes of it.

      - alert: SayableToolCallLeaked
        expr: sum by (model, version) (increase(sayable_unspeakable_total{stage="raw", kind="tool_call"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} (version {{ $labels.version }}) wrote a tool call as text"
          description: |
            The tool never ran, so a caller may think that something was done when it wasn't.
            Check that vLLM's `--tool-call-parser` fits the model. If only a new version does this, roll it back.
            The log names the ids of the requests.

      - alert: SayableAdapterRolledBack
        expr: sum by (model) (increase(sayable_adapter_changes_total{change="rolled_back", by="server"}[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "The canary of {{ $labels.model }} was rolled back"
          description: |
            Callers are on the live version again, so nothing is urgent.
            `sayable adapters list` and the console show the evidence. Compare the two versions with `sayable eval`
            before you push again.

  - name: sayable-service
    rules:
      - alert: SayableFirstSentenceSlow
        expr: |
          histogram_quantile(0.95, sum by (model, le) (rate(sayable_first_sentence_seconds_bucket[10m]))) > 1.5
          and sum by (model) (increase(sayable_first_sentence_seconds_count[10m])) >= 50
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "One reply in twenty from {{ $labels.model }} takes over {{ $value | humanizeDuration }} to its first sentence"
          description: |
            Compare the time to first text on the dashboard. If that is slow too, requests are queueing or prompts have
            grown: add a replica, or shorten the system prompt.
            If only the sentence is slow, the model reasons first or opens with a long sentence.

      # Rejected requests are left out, or a stream of bad ones would hide real failures.
      - alert: SayableErrorRateHigh
        expr: |
          (sum(increase(sayable_requests_total{outcome="failed"}[5m])) >= 5)
          / sum(increase(sayable_requests_total{outcome!="rejected"}[5m]))
          > 0.05
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of chat requests fail"
          description: |
            Each failure has a line in the gateway's log, and its `code` gives the cause.
            For `engine_error`, `engine_timeout` or `engine_unavailable`, read the engine's log.
            For `adapter_unavailable`, check that the engines can read the adapter store.

      - alert: SayableOverloaded
        expr: sum(increase(sayable_requests_shed_total[5m])) >= 5
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Callers are being turned away with 429
          description: |
            The gateways are at their limit of requests at once.
            If the first sentence is still quick, raise the limit. If it is slow, add replicas.

      # Long enough for a replica to restart.
      - alert: SayableReplicaDown
        expr: count by (replica) (sayable_replica_up == 0)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Replica {{ $labels.replica }} is down for {{ $value }} of the gateways"
          description: |
            Its conversations have moved to the other replicas, if there are any. Read its log: the usual cause is a
            lack of GPU memory. If only some gateways have lost it, look at the network between them.
            It gets its adapters and traffic back by itself.

      - alert: SayableNoEngine
        expr: sayable_engine_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "Gateway {{ $labels.instance }} has no engine, so all its calls fail"
          description: |
            Its `/readyz` gives the reason. After a first start, wait for the model to download.
            Otherwise read the engine's log, and check `SAYABLE_UPSTREAM` and `SAYABLE_UPSTREAM_KEY`.

      - alert: SayableGatewayDown
        expr: up{job=~".*sayable.*"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Gateway {{ $labels.instance }} doesn't answer"
          description: |
            No other alert can see this gateway. Read its log: a wrong setting stops it at start-up, and the last line
            names the setting and the remedy.
