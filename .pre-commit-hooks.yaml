- id: helm-compat-gate
  name: helm-compat gate
  description: Fail on a change that breaks stored HELM runs.
  language: python
  entry: helm-compat gate --hook --source .
  args: [--against, "0.5.16"]
  # HELM's own pins, so that the hook usually has nothing to install when it runs.
  additional_dependencies: ["cattrs~=22.2", "dacite~=1.6"]
  # pre-commit leaves deleted files out when it matches `files`, so a filter would miss them.
  always_run: true
  pass_filenames: false
