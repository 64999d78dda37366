package io.weft.examples;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.List;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  /** Each module may know only those after it. */
  private static final List<String> MODULES =
      List.of(
          "examples",
          "benchmarks",
          "doctor",
          "spark",
          "arrow",
          "fabric",
          "nativeloader",
          "testbed");

  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("io.weft");

  private static void forbid(String from, String... targets) {
    noClasses()
        .that()
        .resideInAPackage(from)
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(targets)
        .check(CLASSES);
  }

  @Test
  void modulesDependOneWay() {
    for (int i = 1; i < MODULES.size(); i++) {
      String[] above =
          MODULES.subList(0, i).stream()
              .map(name -> "io.weft." + name + "..")
              .toArray(String[]::new);
      forbid("io.weft." + MODULES.get(i) + "..", above);
    }
  }

  @Test
  void eachLibraryStaysInItsModules() {
    forbid("io.weft.doctor..", "io.weft.spark..", "io.weft.arrow..", "org.apache..", "scala..");
    forbid("io.weft.arrow..", "org.apache.spark..", "scala..");
    forbid("io.weft.fabric..", "org.apache..", "scala..", "com.sun.jna..");
    forbid("io.weft.nativeloader..", "org.apache..", "scala..");
  }

  @Test
  void jobsUseOnlyThePublicApi() {
    forbid("io.weft.examples..", "io.weft.*.*..");
    forbid("io.weft.benchmarks..", "io.weft.spark.*..", "io.weft.arrow.*..", "io.weft.fabric.*..");
  }

  @Test
  void onlyOneClassTouchesRawMemoryAndTheShuffleKnowsNoMapping() {
    noClasses()
        .that()
        .doNotHaveSimpleName("RawMemory")
        .should()
        .dependOnClassesThat()
        .haveFullyQualifiedName("sun.misc.Unsafe")
        .check(CLASSES);
    forbid("io.weft.spark.shuffle..", "io.weft.fabric.transport.shm..", "io.weft.nativeloader..");
  }

  @Test
  void thePluginsTopPackagesFormNoCycles() {
    slices().matching("io.weft.spark.(*)..").should().beFreeOfCycles().check(CLASSES);
    noClasses()
        .that()
        .resideInAPackage("io.weft.spark.*..")
        .and()
        .resideOutsideOfPackage("io.weft.spark.plugin..")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("io.weft.spark.plugin..")
        .check(CLASSES);
  }

  @Test
  void packagesFormNoCycles() {
    slices().matching("io.weft.(**)").should().beFreeOfCycles().check(CLASSES);
  }
}
