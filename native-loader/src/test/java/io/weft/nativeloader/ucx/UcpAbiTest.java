package io.weft.nativeloader.ucx;

import static org.assertj.core.api.Assertions.assertThat;

import io.weft.nativeloader.testing.Headers;
import io.weft.nativeloader.testing.Toolchain;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** The binding against the headers of the oldest and the latest release. */
@ParameterizedClass
@ValueSource(strings = {"system", "latest"})
@Tag("environment")
class UcpAbiTest {
  private static final String HEADER = "ucp/api/ucp.h";

  @Parameter String release;
  @TempDir Path folder;

  private List<String> flags() {
    return List.of("-isystem", Toolchain.ucxHome(release).resolve("include").toString());
  }

  @Test
  void functionsAndConstants() throws Exception {
    Toolchain.Result result = Headers.check(folder, Ucp.Calls.class, HEADER, flags(), name -> name);
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }

  @Test
  void theGuardedSend() throws Exception {
    Toolchain.Result result =
        Headers.check(folder, SendErrors.Calls.class, "ucs/sys/sock.h", flags(), name -> name);
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }

  @Test
  void structs() throws Exception {
    StringBuilder source = new StringBuilder("#include <stddef.h>\n#include <" + HEADER + ">\n");
    for (Field field : Field.values()) {
      source.append(
          Headers.assertion(
              "offsetof(%1$s, %2$s) == %3$d && sizeof(((%1$s *)0)->%2$s) == %4$d && sizeof(%1$s) <= %5$d"
                  .formatted(
                      field.struct, field.member, field.offset, field.size, Field.STRUCT_SIZE),
              field.name()));
    }
    Files.writeString(folder.resolve("check.c"), source);
    Toolchain.Result result = Toolchain.gcc(folder, flags(), "-fsyntax-only", "check.c");
    assertThat(result.succeeded()).as(result.output()).isTrue();
  }
}
