#!/bin/sh
# Apache Kafka's broker, and the jars that it needs.
set -eu
target="${TAILRACE_TEST_TOOLS:-$HOME/.cache/tailrace-test-tools}/kafka"
[ -d "$target/libs" ] && exit 0
command -v mvn >/dev/null || { apt-get update -q && apt-get install -qy maven default-jre-headless; }
mkdir -p "$target"
cat >"$target/pom.xml" <<'POM'
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tailrace</groupId><artifactId>test-kafka</artifactId><version>1</version>
  <dependencies>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>4.1.0</version></dependency>
    <dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
  </dependencies>
</project>
POM
mvn -q -B -f "$target/pom.xml" dependency:copy-dependencies -DoutputDirectory="$target/unfinished"
mv "$target/unfinished" "$target/libs"
