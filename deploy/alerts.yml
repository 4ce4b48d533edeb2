# Example rules for Prometheus. Every node reports the same gauges, hence each max.
groups:
  - name: freshet
    rules:
      - alert: FreshetDown
        expr: up{job="freshet"} == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} is down, or cannot reach its database"
      # All that the overview lists. It overlaps the rules below, which can each be tuned.
      - alert: FreshetProblems
        expr: max by (kind, severity) (freshet_problems{kind!="task_queued"}) > 0
        for: 30m
        annotations:
          summary: "{{ $value }} problems of the kind {{ $labels.kind }}; /problems lists them"
      - alert: FreshetTasksNotFresh
        expr: max by (state) (freshet_tasks{state=~"behind|failed"}) > 0
        for: 15m
        annotations:
          summary: "{{ $value }} tasks are {{ $labels.state }}; the overview says why"
      # These two suit tasks that are updated every few minutes.
      - alert: FreshetFeedLags
        expr: max(freshet_feed_lag_seconds) > 900
        for: 10m
        annotations:
          summary: No task has had a planet diff for 15 minutes
      - alert: FreshetDataOld
        expr: max by (name) (freshet_task_data_age_seconds) > 3600
        for: 30m
        annotations:
          summary: "The data of {{ $labels.name }} is over an hour old"
      - alert: FreshetQueueStuck
        expr: max by (queue) (min_over_time(freshet_queue_depth[1h])) > 0
        annotations:
          summary: "Jobs have been waiting in {{ $labels.queue }} for an hour"
      - alert: FreshetSyncStalled
        expr: max(freshet_sync_tasks_left) > 0 and sum(rate(freshet_sync_files_total[15m])) == 0
        for: 15m
        annotations:
          summary: A sync has tasks left and moves no file. Leave this rule out with a Job Manager
      - alert: FreshetDeliveriesLate
        expr: max by (destination) (freshet_delivery_oldest_unsent_seconds) > 600
        annotations:
          summary: "A message has waited 10 minutes for {{ $labels.destination }}"
      - alert: FreshetDeploymentsLate
        expr: max(freshet_deployment_oldest_underway_seconds) > 3600 or max(freshet_deployments{state="parked"}) > 0
        for: 15m
        annotations:
          summary: Deployments are stranded or parked
      - alert: FreshetCatalystFailing
        expr: max by (url) (freshet_catalyst_failing) > 0
        for: 30m
        annotations:
          summary: "{{ $labels.url }} is failing"
      - alert: FreshetDiskLow
        expr: min(freshet_disk_free_bytes) < 2e9
        for: 5m
        annotations:
          summary: The data folder has under 2 GB free
