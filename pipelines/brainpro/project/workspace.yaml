load_from:
  - python_module:
      module_name: brainpro_assets.definitions
      location_name: brainpro
