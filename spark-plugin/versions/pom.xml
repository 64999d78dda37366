<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.weft</groupId>
    <artifactId>weft-spark-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>parent</relativePath>
  </parent>

  <artifactId>weft-spark-versions</artifactId>
  <description>The runtime jars for the other Sparks</description>

  <packaging>pom</packaging>

  <modules>
    <module>3.5</module>
    <module>4.0</module>
    <module>4.2</module>
    <module>4.3</module>
  </modules>

  <properties>
    <!-- A few test classes are all that try these jars, and an archive would not pay for itself. -->
    <weft.test.leftOut>nothing</weft.test.leftOut>
    <weft.test.only/>
    <weft.test.forks>1</weft.test.forks>
    <weft.test.classArchive>false</weft.test.classArchive>
    <weft.test.java21>${java.home}</weft.test.java21>
    <weft.test.java25>${java.home}</weft.test.java25>
    <weft.plugin.target>${project.build.directory}</weft.plugin.target>
    <!-- The default Spark's module checks these. -->
    <weft.unchecked>.*/src/main/java/.*</weft.unchecked>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <configuration>
          <testIncludes>
            <testInclude>**/Spark*IT.java</testInclude>
          </testIncludes>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
