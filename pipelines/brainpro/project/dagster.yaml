run_coordinator:
  module: brainpro_assets.coordinator
  class: WaitingRunCoordinator
  config:
    # The sensor's runs take turns, since each uses all cores.
    tag_concurrency_limits:
      - { key: brainpro/trigger, value: sensor, limit: 1 }
telemetry:
  enabled: false
nux:
  enabled: false
retention:
  sensor:
    purge_after_days: 7
