<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.weft</groupId>
    <artifactId>weft-spark-versions</artifactId>
    <version>0.1.0</version>
    <relativePath>..</relativePath>
  </parent>

  <artifactId>weft-spark-4.3_2.13</artifactId>
  <description>The runtime jar for Spark 4.3</description>

  <properties>
    <spark.series>4.3</spark.series>
    <spark.version>4.3.0</spark.version>
    <weft.shim.python>python-none</weft.shim.python>
    <scala.series>2.13</scala.series>
    <scala.version>2.13.18</scala.version>
    <arrow.version>19.0.0</arrow.version>
    <weft.test.java>${weft.test.java25}</weft.test.java>
    <skipITs>${weft.test.skipOtherSpark4}</skipITs>
    <maven.deploy.skip>false</maven.deploy.skip>
  </properties>

  <build>
    <plugins>
      <plugin>
        <groupId>net.alchim31.maven</groupId>
        <artifactId>scala-maven-plugin</artifactId>
      </plugin>
      <plugin>
        <artifactId>maven-shade-plugin</artifactId>
      </plugin>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
      </plugin>
      <plugin>
        <artifactId>maven-failsafe-plugin</artifactId>
      </plugin>
    </plugins>
  </build>
</project>
