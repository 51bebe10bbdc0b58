# Copy this to .github/workflows/ of a HELM checkout, and set the repository variable
# HELM_COMPAT_GIT to the git URL of helm-compat, with @TAG or @COMMIT at its end.
name: Run files
on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      HELM_COMPAT_GIT: ${{ vars.HELM_COMPAT_GIT }}
      # A release, or a file that `helm-compat schema` wrote.
      BASELINE: "0.5.16"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the gate
        run: pip install uv "helm-compat @ git+$HELM_COMPAT_GIT"
      - name: Install only cattrs and dacite, at the versions that this branch allows
        run: |
          uv pip compile --quiet --no-deps pyproject.toml --output-file "$RUNNER_TEMP/pins.txt"
          uv venv "$RUNNER_TEMP/readers"
          uv pip install --python "$RUNNER_TEMP/readers" -c "$RUNNER_TEMP/pins.txt" cattrs dacite
      - name: Gate
        run: >
          helm-compat gate --against "$BASELINE" --source .
          --python "$RUNNER_TEMP/readers/bin/python" --format github
