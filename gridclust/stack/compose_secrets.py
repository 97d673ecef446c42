"""The first step of docker/compose.yaml: generates the secrets that its other services read."""

import os

from gridclust.home import Home
from gridclust.stack.spark import closed_cluster


def main() -> None:
    os.umask(0o077)
    home = Home.from_environment()
    postgres, valkey = os.environ["POSTGRES_ADDRESS"], os.environ["VALKEY_ADDRESS"]
    files = {
        "database-url": f"postgresql://gridclust:{home.secret('postgres')}@{postgres}/gridclust",
        "redis-url": f"redis://:{home.secret('valkey')}@{valkey}/0",
        "valkey.conf": f'requirepass {home.secret("valkey")}\nsave ""\n',
        "spark-defaults.conf": closed_cluster(home.secret("spark")),
    }
    for name, text in files.items():
        (home.folder("secrets") / name).write_text(text)


if __name__ == "__main__":
    main()
