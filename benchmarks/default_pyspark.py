"""What `analyze` on a small log is held against: default PySpark, one small Parquet file through mapInArrow."""

import tempfile

from pyspark.sql import SparkSession

if __name__ == "__main__":
    loopback = dict.fromkeys(("spark.driver.host", "spark.driver.bindAddress"), "127.0.0.1")
    spark = SparkSession.builder.config(map=loopback).getOrCreate()
    with tempfile.TemporaryDirectory() as folder:
        spark.range(1000, numPartitions=1).mapInArrow(lambda batches: batches, "id long").write.parquet(f"{folder}/ids")
        print(spark.read.parquet(f"{folder}/ids").count())
