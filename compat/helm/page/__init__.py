"""What changes in `helm-summarize`, for HELM's web page."""
