# Each alert is quiet for twenty healthy minutes, and fires in the twenty that follow.
rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - input_series:
      - {series: 'up{job="trimtab",instance="a"}', values: 1x20 0x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabDown, eval_time: 20m}
      - alertname: TrimtabDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {job: trimtab, instance: a, severity: warning}
            exp_annotations: {summary: "a does not answer, so knobs hold where they are"}

  - input_series:
      - {series: 'trimtab_database_up{instance="a"}', values: 1x20 0x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabDatabaseDown, eval_time: 20m}
      - alertname: TrimtabDatabaseDown
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a cannot reach its database"}

  - input_series:
      - {series: 'trimtab_failed_requests_total{instance="a",cause="state"}', values: 0x20 1+1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabRequestsFailing, eval_time: 20m}
      - alertname: TrimtabRequestsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, cause: state, severity: warning}
            exp_annotations: {summary: "Requests to a keep failing (state); its log names the cause"}

  - input_series:
      - {series: 'trimtab_decision_duration_seconds_bucket{instance="a",le="0.1"}', values: 0+10x20 200x20}
      - {series: 'trimtab_decision_duration_seconds_bucket{instance="a",le="5"}', values: 0+10x41}
      - {series: 'trimtab_decision_duration_seconds_bucket{instance="a",le="+Inf"}', values: 0+10x41}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabSlowDecisions, eval_time: 20m}
      - alertname: TrimtabSlowDecisions
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Decisions on a take over a second, and sidecars wait only five"}

  - input_series:
      - {series: 'trimtab_housekeeping_failures_total{instance="a"}', values: 0x20 1+1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabHousekeepingFailing, eval_time: 20m}
      - alertname: TrimtabHousekeepingFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a cannot trim or delete logs"}

  - input_series:
      - {series: 'trimtab_fallbacks_total{policy="ofulq"}', values: 0x20 1+1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabNumericalFallbacks, eval_time: 20m}
      - alertname: TrimtabNumericalFallbacks
        eval_time: 40m
        exp_alerts:
          - exp_labels: {policy: ofulq, severity: info}
            exp_annotations: {summary: "ofulq keeps failing to replan, and follows its last plan"}

  - input_series:
      - {series: 'trimtab_unreported_controllers', values: 0x20 7x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabControllersUnreported, eval_time: 20m}
      - alertname: TrimtabControllersUnreported
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "Some controllers have no series of their own; raise --max-series"}

  - input_series:
      - {series: 'trimtab_controller_condition{controller="web",condition="over_ceiling"}', values: 1 1 stale _x18 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabOverCeiling, eval_time: 20m}
      - alertname: TrimtabOverCeiling
        eval_time: 40m
        exp_alerts:
          - exp_labels: {controller: web, severity: critical}
            exp_annotations: {summary: "web has been over a ceiling for ten minutes"}

  - input_series:
      - {series: 'trimtab_controller_condition{controller="web",condition="under_floor"}', values: 1 1 stale _x18 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabUnderFloor, eval_time: 25m}
      - {alertname: TrimtabOverCeiling, eval_time: 40m}
      - alertname: TrimtabUnderFloor
        eval_time: 40m
        exp_alerts:
          - exp_labels: {controller: web, severity: critical}
            exp_annotations: {summary: "web has been under a floor for ten minutes"}

  - input_series:
      - {series: 'trimtab_controller_condition{controller="web",condition="overloaded"}', values: _x21 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabOverloaded, eval_time: 22m}
      - alertname: TrimtabOverloaded
        eval_time: 25m
        exp_alerts:
          - exp_labels: {controller: web, severity: critical}
            exp_annotations: {summary: "web gets more requests than it can answer"}

  - input_series:
      - {series: 'trimtab_controller_condition{controller="web",condition="failing"}', values: _x21 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabFailing, eval_time: 22m}
      - alertname: TrimtabFailing
        eval_time: 25m
        exp_alerts:
          - exp_labels: {controller: web, severity: critical}
            exp_annotations: {summary: "Most requests to web fail"}

  - input_series:
      - {series: 'trimtab_controller_condition{controller="web",condition="unreachable"}', values: _x21 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabGoalUnreachable, eval_time: 20m}
      - alertname: TrimtabGoalUnreachable
        eval_time: 40m
        exp_alerts:
          - exp_labels: {controller: web, severity: warning}
            exp_annotations: {summary: "No setting within the bounds of web meets its goals"}

  - input_series:
      - {series: 'trimtab_controller_condition{controller="web",condition="silent"}', values: _x21 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabSidecarSilent, eval_time: 20m}
      - alertname: TrimtabSidecarSilent
        eval_time: 40m
        exp_alerts:
          - exp_labels: {controller: web, severity: warning}
            exp_annotations: {summary: "web has stopped asking for decisions; delete it if its server is retired"}

  - input_series:
      - {series: 'trimtab_controller_condition{controller="web",condition="no_reading"}', values: _x21 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabNoReading, eval_time: 20m}
      - alertname: TrimtabNoReading
        eval_time: 40m
        exp_alerts:
          - exp_labels: {controller: web, severity: warning}
            exp_annotations: {summary: "The sidecar of web cannot measure its server"}

  - input_series:
      - {series: 'trimtab_sidecar_rollbacks_total{instance="a"}', values: 0x20 1x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabChangeRolledBack, eval_time: 20m}
      - alertname: TrimtabChangeRolledBack
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "A change by a went wrong; check the server and the sidecar's log"}

  - input_series:
      - {series: 'trimtab_sidecar_guard_seconds_total{instance="a"}', values: 0+3x20 120+60x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabGuardStaysOn, eval_time: 20m}
      - alertname: TrimtabGuardStaysOn
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a has keep-alive off most of the time, so the server is short of workers"}

  - input_series:
      - {series: 'trimtab_sidecar_service_failures_total{instance="a"}', values: 0x20 1+4x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabSidecarGetsNoAdvice, eval_time: 20m}
      - alertname: TrimtabSidecarGetsNoAdvice
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a gets no advice from the service; its log says why"}

  - input_series:
      - {series: 'trimtab_sidecar_last_period_timestamp_seconds{instance="a"}', values: 0+60x20 1200x20}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabSidecarStuck, eval_time: 20m}
      - alertname: TrimtabSidecarStuck
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a has finished no period for a quarter of an hour"}

  - input_series:
      - {series: 'trimtab_sidecar_abandoned_reloads_total{instance="a"}', values: 0x10 1x19 2x10}
      - {series: 'trimtab_sidecar_holds_total{instance="a"}', values: 0+6x40}
      - {series: 'trimtab_sidecar_memory_bytes{instance="a", server="php-fpm"}', values: 90x20 110x20}
      - {series: 'trimtab_sidecar_memory_ceiling_bytes{instance="a", server="php-fpm"}', values: 100x41}
    interval: 1m
    alert_rule_test:
      - {alertname: TrimtabReloadsGivenUp, eval_time: 20m}
      - alertname: TrimtabReloadsGivenUp
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a keeps giving up reloads of PHP-FPM, as requests run too long"}
      - {alertname: TrimtabChangesHeld, eval_time: 20m}
      - alertname: TrimtabChangesHeld
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, severity: info}
            exp_annotations: {summary: "a has been unable to follow its advice for half an hour; its log says why"}
      - {alertname: TrimtabOverMemoryCeiling, eval_time: 25m}
      - alertname: TrimtabOverMemoryCeiling
        eval_time: 35m
        exp_alerts:
          - exp_labels: {instance: a, server: php-fpm, severity: critical}
            exp_annotations: {summary: "php-fpm beside a stays over its memory ceiling"}
