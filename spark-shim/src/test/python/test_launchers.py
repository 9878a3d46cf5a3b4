"""Runs one query through each way of launching Spark that pip's PySpark brings.

FUSION_JAR names the plugin's jar, and FUSION_MAVEN_HOME a home folder that has it in `.m2`.
Spark runs on the JDK of JAVA_HOME.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

HOME = Path(pyspark.__file__).parent
QUERY = "SELECT concat('total ', sum(id)) FROM range(0, 1000, 1, 2) WHERE id % 2 = 0"
TOTAL = f"total {sum(range(0, 1000, 2))}"
SETTINGS = [
    "--master=local[2]",
    "--conf=spark.plugins=dev.fusion.spark.FusionPlugin",
    "--conf=spark.driver.host=127.0.0.1",
    "--conf=spark.ui.enabled=false",
]
JOB = f"""
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
for text in [{QUERY!r}, {"EXPLAIN " + QUERY!r}]:
    print(spark.sql(text).first()[0])
"""


class LauncherSuite(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.jar = Path(os.environ["FUSION_JAR"])
        self.environment = os.environ | {
            "SPARK_HOME": str(HOME),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "PYSPARK_PYTHON": sys.executable,
        }
        (self.folder / "job.py").write_text(JOB)

    def check(self, printed: str) -> None:
        self.assertIn(TOTAL, printed)
        self.assertIn("FusionStage runs", printed)

    def launch(self, script: str, *arguments: str) -> None:
        command = [str(HOME / "bin" / script), *SETTINGS, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.check(done.stdout)

    def test_spark_submit_with_packages(self) -> None:
        home = Path(os.environ["FUSION_MAVEN_HOME"])
        (installed,) = home.glob(".m2/repository/dev/fusion/*/*/*.jar")
        artifact, version = installed.parts[-3:-1]
        self.environment["SPARK_SUBMIT_OPTS"] = f"-Duser.home={home}"
        self.launch("spark-submit", f"--packages=dev.fusion:{artifact}:{version}", "job.py")

    def test_spark_sql(self) -> None:
        self.launch("spark-sql", f"--jars={self.jar}", "-e", f"{QUERY}; EXPLAIN {QUERY}")

    def test_spark_connect(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [
            str(HOME / "bin" / "spark-submit"),
            *SETTINGS,
            f"--jars={self.jar}",
            "--conf=spark.connect.grpc.binding.address=127.0.0.1",
            f"--conf=spark.connect.grpc.binding.port={port}",
            "--class=org.apache.spark.sql.connect.service.SparkConnectServer",
            "spark-internal",
        ]
        log = self.folder / "log.txt"
        output = self.enterContext(log.open("w"))
        server = self.enterContext(
            subprocess.Popen(command, cwd=self.folder, env=self.environment, stderr=output)
        )
        self.addCleanup(server.terminate)
        while "Spark Connect server started" not in log.read_text():
            self.assertIsNone(server.poll(), log.read_text())
            time.sleep(0.2)
        # A remote session sets variables that would make later sessions remote too.
        self.enterContext(mock.patch.dict(os.environ))
        spark = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
        self.addCleanup(spark.stop)
        self.check(str([spark.sql(text).collect() for text in [QUERY, f"EXPLAIN {QUERY}"]]))
