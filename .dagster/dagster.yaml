run_coordinator:
  module: brainpro_assets.coordinator
  class: WaitingRunCoordinator
telemetry:
  enabled: false
