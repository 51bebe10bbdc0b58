- id: helm-compat-gate
  name: helm-compat gate
  description: Fail on a change that breaks stored HELM runs.
  language: python
  entry: helm-compat gate --source .
  args: [--against, "0.5.16"]
  # HELM's own pins. Under a later cattrs, its codec drops values.
  additional_dependencies: ["cattrs~=22.2", "dacite~=1.6"]
  files: (^|/)helm/.*\.py$|^pyproject\.toml$
  pass_filenames: false
