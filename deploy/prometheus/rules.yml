groups:
  - name: trimtab-service
    rules:
      - alert: TrimtabDown
        expr: up{job=~"trimtab|trimtab-sidecar"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so knobs hold where they are"

      - alert: TrimtabDatabaseDown
        expr: trimtab_database_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its database"

      - alert: TrimtabRequestsFailing
        expr: rate(trimtab_failed_requests_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests to {{ $labels.instance }} keep failing ({{ $labels.cause }}); its log names the cause"

      - alert: TrimtabSlowDecisions
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(trimtab_decision_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Decisions on {{ $labels.instance }} take over a second, and sidecars wait only five"

      - alert: TrimtabHousekeepingFailing
        expr: increase(trimtab_housekeeping_failures_total[3h]) >= 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot trim or delete logs"

      - alert: TrimtabNumericalFallbacks
        expr: sum by (policy) (increase(trimtab_fallbacks_total[30m])) > 5
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.policy }} keeps failing to replan, and follows its last plan"

      - alert: TrimtabControllersUnreported
        expr: max(trimtab_unreported_controllers) > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "Some controllers have no series of their own; raise --max-series"

  - name: trimtab-controllers
    rules:
      - alert: TrimtabOverloaded
        expr: max by (controller) (trimtab_controller_condition{condition="overloaded"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.controller }} gets more requests than it can answer"

      - alert: TrimtabFailing
        expr: max by (controller) (trimtab_controller_condition{condition="failing"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Most requests to {{ $labels.controller }} fail"

      - alert: TrimtabOverCeiling
        expr: max by (controller) (trimtab_controller_condition{condition="over_ceiling"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.controller }} has been over a ceiling for ten minutes"

      - alert: TrimtabUnderFloor
        expr: max by (controller) (trimtab_controller_condition{condition="under_floor"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.controller }} has been under a floor for ten minutes"

      - alert: TrimtabGoalUnreachable
        expr: max by (controller) (trimtab_controller_condition{condition="unreachable"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No setting within the bounds of {{ $labels.controller }} meets its goals"

      - alert: TrimtabSidecarSilent
        expr: max by (controller) (trimtab_controller_condition{condition="silent"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.controller }} has stopped asking for decisions; delete it if its server is retired"

      - alert: TrimtabNoReading
        expr: max by (controller) (trimtab_controller_condition{condition="no_reading"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The sidecar of {{ $labels.controller }} cannot measure its server"

  - name: trimtab-sidecars
    rules:
      - alert: TrimtabChangeRolledBack
        expr: increase(trimtab_sidecar_rollbacks_total[30m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "A change by {{ $labels.instance }} went wrong; check the server and the sidecar's log"

      - alert: TrimtabGuardStaysOn
        expr: rate(trimtab_sidecar_guard_seconds_total[10m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has keep-alive off most of the time, so the server is short of workers"

      - alert: TrimtabReloadsGivenUp
        expr: increase(trimtab_sidecar_abandoned_reloads_total[30m]) > 1.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps giving up reloads of PHP-FPM, as requests run too long"

      - alert: TrimtabChangesHeld
        expr: rate(trimtab_sidecar_holds_total[5m]) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} has been unable to follow its advice for half an hour; its log says why"

      - alert: TrimtabOverMemoryCeiling
        expr: trimtab_sidecar_memory_bytes / trimtab_sidecar_memory_ceiling_bytes > 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.server }} beside {{ $labels.instance }} stays over its memory ceiling"

      - alert: TrimtabSidecarGetsNoAdvice
        expr: rate(trimtab_sidecar_service_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets no advice from the service; its log says why"

      - alert: TrimtabSidecarStuck
        expr: time() - trimtab_sidecar_last_period_timestamp_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has finished no period for a quarter of an hour"
