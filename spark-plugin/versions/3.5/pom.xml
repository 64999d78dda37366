<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.weft</groupId>
    <artifactId>weft-spark-versions</artifactId>
    <version>0.1.0</version>
    <relativePath>..</relativePath>
  </parent>

  <artifactId>weft-spark-3.5_2.12</artifactId>
  <description>The runtime jar for Spark 3.5</description>

  <properties>
    <spark.series>3.5</spark.series>
    <spark.version>3.5.8</spark.version>
    <weft.shim.python>python-3.5</weft.shim.python>
    <scala.series>2.12</scala.series>
    <scala.version>2.12.18</scala.version>
    <arrow.version>12.0.1</arrow.version>
    <weft.shim.major>spark-3</weft.shim.major>
    <weft.shim.checksums>until-4.0</weft.shim.checksums>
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

  <profiles>
    <!-- SparkMismatchIT needs the default Spark's jar, so a parallel build must make that first. -->
    <profile>
      <id>after-the-default-jar</id>
      <activation>
        <property>
          <name>!skipTests</name>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>io.weft</groupId>
          <artifactId>weft-spark-4.1_2.13</artifactId>
          <version>${project.version}</version>
          <type>pom</type>
          <scope>test</scope>
          <exclusions>
            <exclusion>
              <groupId>*</groupId>
              <artifactId>*</artifactId>
            </exclusion>
          </exclusions>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
