- id: dshplay-validate
  name: dshplay validate
  description: Check playbooks, inventories, patch files and bundles for DeepSeek Harness.
  # The whole repository, because a change to one file can break another.
  entry: dshplay validate .
  language: python
  files: (\.ya?ml|package\.json)$
  pass_filenames: false
