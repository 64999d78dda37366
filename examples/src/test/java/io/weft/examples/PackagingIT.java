package io.weft.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.Requirements;
import io.weft.testbed.Command;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Publishes the last commit to a folder, and uses it from outside the checkout. */
@Tag("long")
class PackagingIT {
  private static final String VERSION = System.getProperty("weft.version");
  private static final String ARTIFACT = "weft-spark-4.1_2.13";
  private static final String PYTHON_MODULE = "spark-plugin/src/main/python";

  private static final String CONFIGURED_JOB =
      """
      import pyspark.sql, weft
      spark = weft.configure(pyspark.sql.SparkSession.builder.master("local[1]")).getOrCreate()
      print(weft.__file__, weft.__version__, weft.status(spark).running)
      """;

  @TempDir static Path folder;
  private static Path checkout;
  private static Path repository;

  @BeforeAll
  static void publish() throws Exception {
    Requirements.require(
        System.getenv("WEFT_TEST_SPARK_HOME") != null && System.getenv("PYSPARK_PYTHON") != null,
        "WEFT_TEST_SPARK_HOME, and PYSPARK_PYTHON with pip and flit-core");
    checkout = folder.resolve("checkout");
    repository = folder.resolve("repository");
    run(0, folder, "git", "clone", System.getProperty("weft.root"), checkout.toString());
    build(
        0,
        "deploy",
        "-Prelease",
        "-Dmaven.install.skip",
        "-DaltDeploymentRepository=folder::" + repository.toUri());
  }

  @Test
  void theJarsHoldTheirSourcesJavadocAndNotices() throws IOException {
    assertThat(repository.resolve("io/weft").toFile().list()).containsExactly(ARTIFACT);
    assertThat(jar("-tests")).doesNotExist();
    assertThat(entries(jar(""))).contains("META-INF/LICENSE", "META-INF/NOTICE");
    assertThat(entries(jar("-sources")))
        .contains("io/weft/spark/Weft.java", "io/weft/fabric/Team.java");
    assertThat(entries(jar("-javadoc")))
        .contains(
            "io/weft/spark/Weft.html", "io/weft/arrow/SharedBatch.html", "io/weft/fabric/Team.html")
        .noneMatch(name -> name.startsWith("io/weft/spark/plugin/"));
  }

  @Test
  void aNewProjectCompilesAndRunsByJarsAndByPackages() throws Exception {
    Path project = folder.resolve("project");
    Files.copy(
        checkout.resolve("examples/src/main/java/io/weft/examples/ReusedDataFrame.java"),
        Files.createDirectories(project.resolve("src/main/java")).resolve("ReusedDataFrame.java"));
    Files.copy(
        Path.of(getClass().getResource("/new-project.xml").toURI()), project.resolve("pom.xml"));
    // Its own local repository, so that it cannot take an earlier Weft from the user's.
    run(
        0,
        project,
        "mvn",
        "--batch-mode",
        "--quiet",
        "package",
        "-Dmaven.repo.local=" + folder.resolve("m2"),
        "-Dweft.version=" + VERSION,
        "-Dweft.repository=" + repository.toUri());

    Path ivy =
        Files.writeString(
            folder.resolve("ivy.xml"),
            """
        <ivysettings>
          <settings defaultResolver="folder"/>
          <resolvers><ibiblio name="folder" m2compatible="true" root="%s"/></resolvers>
        </ivysettings>
        """
                .formatted(repository.toUri()));
    for (String source :
        List.of("--jars=" + jar(""), "--packages=io.weft:" + ARTIFACT + ":" + VERSION)) {
      String output =
          run(
              0,
              project,
              System.getenv("WEFT_TEST_SPARK_HOME") + "/bin/spark-submit",
              source,
              "--master=local-cluster[2,1,1024]",
              "--conf=spark.jars.ivySettings=" + ivy,
              "--conf=spark.jars.ivy=" + folder.resolve("ivy"),
              "--conf=spark.plugins=io.weft.spark.WeftPlugin",
              "--conf=spark.weft.strict=true",
              "--class=io.weft.examples.ReusedDataFrame",
              "target/job-1.jar");
      assertThat(output)
          .contains("store 99 sold the most")
          .containsPattern("Shuffle reads: .* by shm");
    }
  }

  @Test
  void pipInstallsFromAWheelAndFromGit() throws Exception {
    String python = System.getenv("PYSPARK_PYTHON");
    Path wheels = folder.resolve("wheels");
    run(
        0,
        checkout,
        python,
        "-m",
        "pip",
        "wheel",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--wheel-dir=" + wheels,
        "./" + PYTHON_MODULE);
    assertThat(run(0, checkout, "git", "status", "--porcelain", PYTHON_MODULE)).isEmpty();
    Path wheel = wheels.resolve("weft_spark-" + VERSION + "-py3-none-any.whl");
    assertThat(entries(wheel))
        .anyMatch(name -> name.endsWith("/LICENSE"))
        .filteredOn(name -> name.startsWith("weft/jars/"))
        .hasSize(5);
    for (String source :
        List.of(wheel.toString(), "git+file://" + checkout + "#subdirectory=" + PYTHON_MODULE)) {
      Path target = Files.createTempDirectory(folder, "packages");
      run(
          0,
          target,
          python,
          "-m",
          "pip",
          "install",
          "--no-index",
          "--no-deps",
          "--no-build-isolation",
          "--target=.",
          source);
      assertThat(run(0, target, python, "-c", CONFIGURED_JOB))
          .contains(target.toString(), VERSION + " True");
    }
  }

  @Test
  void japicmpRefusesToLoseAPublicClassButNotAnInternalOne() throws Exception {
    build(0, "verify", "-Dweft.lastRelease=" + releaseWith("io.weft.spark.plugin"));
    assertThat(build(1, "verify", "-Dweft.lastRelease=" + releaseWith("io.weft.spark")))
        .contains("io.weft.spark.Gone:CLASS_REMOVED");
  }

  /** The runtime jar with one more class. */
  private static Path releaseWith(String packageName) throws Exception {
    Path sources = Files.createDirectory(folder.resolve(packageName));
    Files.writeString(
        sources.resolve("Gone.java"), "package " + packageName + "; public class Gone {}");
    run(0, sources, "javac", "-d", ".", "Gone.java");
    Path release = Files.copy(jar(""), sources.resolve("release.jar"));
    run(0, sources, "jar", "--update", "--file=" + release, "io");
    return release;
  }

  private static Path jar(String classifier) {
    return repository.resolve(
        "io/weft/%1$s/%2$s/%1$s-%2$s%3$s.jar".formatted(ARTIFACT, VERSION, classifier));
  }

  private static List<String> entries(Path archive) throws IOException {
    try (ZipFile zip = new ZipFile(archive.toFile())) {
      return zip.stream().map(ZipEntry::getName).toList();
    }
  }

  private static String build(int expectedStatus, String... arguments) throws Exception {
    List<String> command =
        new ArrayList<>(
            List.of(
                "mvn",
                "--batch-mode",
                "--quiet",
                "-DskipTests",
                "--projects=spark-plugin",
                "--also-make"));
    command.addAll(List.of(arguments));
    return run(expectedStatus, checkout, command.toArray(String[]::new));
  }

  private static String run(int expectedStatus, Path directory, String... command)
      throws Exception {
    return new Command(command)
        .in(directory)
        .environment(Map.of("SPARK_HOME", System.getenv("WEFT_TEST_SPARK_HOME")))
        .expect(expectedStatus);
  }
}
