# `helm-compat enable` copies this file into a .pth file, which every Python process of the
# environment runs. The copy outlives upgrades and uninstalls, so it relies on `install` alone, and
# imports nothing until HELM is imported.


class StartupHook:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name != "helm.benchmark":
            return
        from importlib.metadata import distributions

        if any(distributions(name="helm-compat")):
            from compat.helm import install

            install()
