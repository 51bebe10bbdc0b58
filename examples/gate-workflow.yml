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
    steps:
      # This checks out the pull request merged into its base. The base is the first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the gate
        run: pip install "helm-compat @ git+$HELM_COMPAT_GIT"
      - name: Gate the pull request against its base
        run: helm-compat gate --against HEAD~1 --source . --format github
