"""``python -m compat.helm.serve``: ``helm-server`` with its own options, on loopback only.

``helm-server`` offers the whole output folder, private data included, on every network interface.
"""


def main() -> None:
    from helm.benchmark import server

    run = server.app.run
    # Bottle refuses to replace an attribute by assignment.
    vars(server.app)["run"] = lambda **options: run(**options | {"host": "127.0.0.1"})
    server.main()


if __name__ == "__main__":
    main()
