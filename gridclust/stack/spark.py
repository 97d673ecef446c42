"""The embedded Spark cluster: a standalone master and its workers, on loopback."""

import math
import os
import secrets
import shutil
from importlib.util import find_spec
from pathlib import Path

from gridclust.home import Home, StackError
from gridclust.stack import downloads
from gridclust.stack.ports import LOOPBACK, free_port
from gridclust.stack.service import Service

MAX_CORES = 16
# The master and workers only pass messages, so a quick start matters more than fast code.
DAEMON_OPTIONS = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1"


def driver_environment() -> dict[str, str]:
    """What a process needs to run Spark's programs."""
    pyspark = find_spec("pyspark")
    if not pyspark or not pyspark.origin:
        raise StackError("Spark needs pyspark. Install gridclust with its `spark` extra.")
    return {"SPARK_HOME": str(Path(pyspark.origin).parent), "JAVA_HOME": str(downloads.java_home())}


def closed_cluster() -> dict[str, str]:
    """Settings that admit only the processes that can read them."""
    return {
        "spark.authenticate": "true",
        "spark.authenticate.secret": secrets.token_hex(32),
        "spark.master.rest.enabled": "false",
        # A master's or worker's web page cannot be turned off, so it demands a token signed with
        # a key that is used for nothing else.
        "spark.ui.filters": "org.apache.spark.ui.JWSFilter",
        "spark.org.apache.spark.ui.JWSFilter.param.secretKey": secrets.token_urlsafe(48),
    }


class SparkCluster:
    def __init__(self, home: Home, workers: int = 2) -> None:
        self._home = home
        port = free_port()
        self.url = f"spark://{LOOPBACK}:{port}"
        # The live stream and analyses may each use the whole machine, spread over all workers.
        executor_cores = math.ceil(min(os.cpu_count() or 1, MAX_CORES) / workers)
        defaults = closed_cluster() | {
            "spark.cores.max": executor_cores * workers,
            "spark.executor.cores": executor_cores,
            "spark.executor.memory": "2g",
            "spark.driver.host": LOOPBACK,
            "spark.worker.cleanup.enabled": "true",
        }
        text = "".join(f"{name} {value}\n" for name, value in defaults.items())
        shutil.rmtree(home.path / "spark", ignore_errors=True)
        self._scratch = home.folder("spark")
        self.environment = driver_environment() | {
            "SPARK_CONF_DIR": str(home.write("spark-defaults.conf", text).parent),
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "SPARK_LOCAL_DIRS": str(self._scratch),
        }
        resources = ["--cores", str(2 * executor_cores), "--memory", "4g"]
        self.services = [self._daemon("spark-master", "master.Master", "--port", str(port))] + [
            self._daemon(f"spark-worker-{number}", "worker.Worker", *resources, self.url)
            for number in range(1, workers + 1)
        ]

    def _daemon(self, name: str, main_class: str, *arguments: str) -> Service:
        return Service(
            name,
            [
                *("bash", f"{self.environment['SPARK_HOME']}/bin/spark-class"),
                f"org.apache.spark.deploy.{main_class}",
                *("--host", LOOPBACK, "--webui-port", "0", *arguments),
            ],
            self._home.folder("logs") / f"{name}.log",
            environment=self.environment
            | {
                "SPARK_DAEMON_JAVA_OPTS": DAEMON_OPTIONS,
                "SPARK_DAEMON_MEMORY": "256m",
                "SPARK_WORKER_DIR": str(self._scratch / name),
            },
        )
