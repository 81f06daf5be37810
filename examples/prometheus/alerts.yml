# Fit the thresholds to your traffic, then run: promtool test rules alerts_test.yml
groups:
  - name: escrow
    rules:
      - alert: EscrowDown
        expr: up{job="escrow"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: escrow on {{ $labels.instance }} does not answer.

      - alert: EscrowFlowInTrouble
        expr: escrow_flow_trouble == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Flow {{ $labels.flow }} has trouble ({{ $labels.kind }}); `escrow status` says why.

      - alert: EscrowLagging
        expr: escrow_lag > 100000 and deriv(escrow_lag[10m]) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Flow {{ $labels.flow }} is behind, and is not catching up.

      - alert: EscrowChangeStuck
        expr: escrow_oldest_pending_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: A change of flow {{ $labels.flow }} has been pending for over 10 minutes.

      - alert: EscrowHeldGrowing
        expr: escrow_changes_held > min_over_time(escrow_changes_held[1h])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Flow {{ $labels.flow }} holds more changes than before; see `escrow held`.

      # Retention removes whole segments, so a trend would come too late. This fires when retention
      # is at work in a partition, and the consumer stays in the oldest fifth of what is left.
      - alert: EscrowRetentionNear
        expr: |
          escrow_source_next_offset - escrow_source_low_offset
            < 0.2 * (escrow_source_high_offset - escrow_source_low_offset)
          and escrow_source_low_offset > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Retention is about to overtake flow {{ $labels.flow }} in {{ $labels.source }}.

      # The zero stands in for a host that was not scraped an hour ago.
      - alert: EscrowOffsetsLost
        expr: escrow_lost_offsets > (max_over_time(escrow_lost_offsets[1d] offset 1h) or 0 * escrow_lost_offsets)
        labels: {severity: critical}
        annotations:
          summary: Retention removed records that flow {{ $labels.flow }} never read.

      - alert: EscrowBudgetNear
        expr: escrow_held_bytes > 0.8 * escrow_held_budget_bytes
        labels: {severity: warning}
        annotations:
          summary: Flow {{ $labels.flow }} will soon stop reading; see `escrow held`.

      - alert: EscrowSlotHoldsWal
        expr: escrow_slot_bytes > 2 ^ 30
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The slot of flow {{ $labels.flow }} keeps over 1 GiB of WAL on the database's disk.

      - alert: EscrowReplicasFailing
        expr: increase(escrow_replica_failures_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Acks of flow {{ $labels.flow }} did not reach every replica.

      - alert: EscrowVerifyFindings
        expr: escrow_verify_findings > 0 unless ignoring (kind, state) escrow_verify_state{state="mended"} == 1
        labels: {severity: critical}
        annotations:
          summary: "The last verify of flow {{ $labels.flow }} found: {{ $value }} {{ $labels.kind }}."

      - alert: EscrowVerifyUnsure
        expr: escrow_verify_state{state=~"incomplete|failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: The last verify of flow {{ $labels.flow }} could not check everything.
