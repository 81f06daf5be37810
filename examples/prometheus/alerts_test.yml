# In each test, the flow "bad" must raise the alert, and the others must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="escrow", instance="bad"}', values: 0x10}
      - {series: 'up{job="escrow", instance="restarted"}', values: 1x7 0 0 0}
      - {series: 'escrow_flow_trouble{flow="bad", kind="blocked"}', values: 1x10}
      - {series: 'escrow_flow_trouble{flow="accepted", kind="doubt"}', values: 1x7 0x3}
      - {series: 'escrow_flow_trouble{flow="fine", kind="blocked"}', values: 0x10}
      - {series: 'escrow_oldest_pending_seconds{flow="bad"}', values: 60+60x10}
      - {series: 'escrow_oldest_pending_seconds{flow="fine"}', values: 1x10}
      - {series: 'escrow_replica_failures_total{flow="bad"}', values: 0x5 3x5}
      - {series: 'escrow_replica_failures_total{flow="fine"}', values: 3x10}
    promql_expr_test:
      - expr: count by (alertname, flow, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="EscrowDown", instance="bad"}', value: 1}
          - {labels: '{alertname="EscrowFlowInTrouble", flow="bad"}', value: 1}
          - {labels: '{alertname="EscrowChangeStuck", flow="bad"}', value: 1}
          - {labels: '{alertname="EscrowReplicasFailing", flow="bad"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'escrow_lag{flow="bad"}', values: 200000+1000x30}
      - {series: 'escrow_lag{flow="catching up"}', values: 900000-1000x30}
      - {series: 'escrow_changes_held{flow="bad"}', values: 4x10 5x20}
      - {series: 'escrow_changes_held{flow="steady"}', values: 4x30}
      - {series: 'escrow_changes_held{flow="replayed"}', values: 0x5 9x10 0x15}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="EscrowLagging", flow="bad"}', value: 1}
          - {labels: '{alertname="EscrowHeldGrowing", flow="bad"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'escrow_source_low_offset{flow="bad", source="t[0]"}', values: 1000+100x30}
      - {series: 'escrow_source_next_offset{flow="bad", source="t[0]"}', values: 4500x30}
      - {series: 'escrow_source_high_offset{flow="bad", source="t[0]"}', values: 11000+100x30}
      - {series: 'escrow_source_low_offset{flow="fine", source="t[0]"}', values: 1000+100x30}
      - {series: 'escrow_source_next_offset{flow="fine", source="t[0]"}', values: 10900+100x30}
      - {series: 'escrow_source_high_offset{flow="fine", source="t[0]"}', values: 11000+100x30}
      - {series: 'escrow_source_low_offset{flow="emptied", source="t[0]"}', values: 500x30}
      - {series: 'escrow_source_next_offset{flow="emptied", source="t[0]"}', values: 500x30}
      - {series: 'escrow_source_high_offset{flow="emptied", source="t[0]"}', values: 500x30}
    alert_rule_test:
      - alertname: EscrowRetentionNear
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, flow: bad, source: "t[0]"}
            exp_annotations: {summary: "Retention is about to overtake flow bad in t[0]."}

  - interval: 1m
    input_series:
      - {series: 'escrow_held_bytes{flow="bad"}', values: 900x20}
      - {series: 'escrow_held_bytes{flow="fine"}', values: 700x20}
      - {series: 'escrow_held_budget_bytes{flow="bad"}', values: 1000x20}
      - {series: 'escrow_held_budget_bytes{flow="fine"}', values: 1000x20}
      - {series: 'escrow_slot_bytes{flow="bad"}', values: 2000000000x20}
      - {series: 'escrow_slot_bytes{flow="fine"}', values: 50000000x20}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="EscrowBudgetNear", flow="bad"}', value: 1}
          - {labels: '{alertname="EscrowSlotHoldsWal", flow="bad"}', value: 1}

  - interval: 1m
    input_series:
      - {series: 'escrow_lost_offsets{flow="bad", instance="old"}', values: 7x100 9x20}
      - {series: 'escrow_lost_offsets{flow="bad", instance="new"}', values: _x100 9x20}
      - {series: 'escrow_lost_offsets{flow="long ago"}', values: 7x120}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 2h
        exp_samples:
          - {labels: '{alertname="EscrowOffsetsLost", flow="bad"}', value: 2}

  - interval: 1m
    input_series:
      - {series: 'escrow_verify_findings{flow="bad", kind="missing"}', values: 7x1}
      - {series: 'escrow_verify_findings{flow="bad", kind="extra"}', values: 0x1}
      - {series: 'escrow_verify_state{flow="bad", state="mended"}', values: 0x1}
      - {series: 'escrow_verify_state{flow="bad", state="incomplete"}', values: 1x1}
      - {series: 'escrow_verify_findings{flow="mended", kind="missing"}', values: 7x1}
      - {series: 'escrow_verify_state{flow="mended", state="mended"}', values: 1x1}
    promql_expr_test:
      - expr: count by (alertname, flow) (ALERTS{alertstate="firing"})
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="EscrowVerifyFindings", flow="bad"}', value: 1}
          - {labels: '{alertname="EscrowVerifyUnsure", flow="bad"}', value: 1}
