package io.weft.doctor;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Daemons;
import io.weft.fabric.rank.Changes;
import io.weft.fabric.rank.Directory;
import io.weft.fabric.rank.Member;
import io.weft.fabric.rank.Rank;
import io.weft.fabric.rank.Wire;
import java.io.BufferedReader;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;

/** A running {@link OwnerMain}, which is also the directory in which the doctor finds it. */
final class OwnerProcess implements Directory, AutoCloseable {
  private static final Duration PATIENCE = Duration.ofSeconds(90);

  private final Process process;
  private final BlockingQueue<String> replies = new LinkedBlockingQueue<>();

  OwnerProcess(BackEnd backEnd, String storeUrl, List<String> arguments) throws IOException {
    List<String> command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-cp",
                System.getProperty("java.class.path"),
                OwnerMain.class.getName(),
                backEnd.name(),
                storeUrl));
    command.addAll(arguments);
    process = new ProcessBuilder(command).redirectErrorStream(true).start();
    Daemons.named("weft-owner").newThread(this::collectReplies).start();
  }

  synchronized String ask(String request) {
    try {
      process.outputWriter(StandardCharsets.UTF_8).append(request).append('\n').flush();
    } catch (IOException hasEnded) {
      // Its last words say why.
    }
    String reply = nextReply();
    if (!reply.startsWith(OwnerMain.ANSWER)) {
      replies.add(reply);
      throw new IllegalStateException("in the second process, " + reply);
    }
    return reply.substring(OwnerMain.ANSWER.length());
  }

  @Override
  public List<Member> find(Collection<Rank> ranks) {
    String entry = ranks.contains(OwnerMain.RANK) ? ask(OwnerMain.ENTRY) : "";
    return entry.isEmpty()
        ? List.of()
        : List.of((Member) Wire.deserialize(Base64.getDecoder().decode(entry)));
  }

  @Override
  public Changes changesSince(long version) {
    List<Rank> owner = List.of(OwnerMain.RANK);
    return find(owner).isEmpty()
        ? new Changes(0, owner, List.of())
        : new Changes(0, List.of(), owner);
  }

  /** The owner never looks for the doctor. */
  @Override
  public void publish(Member member) {}

  @Override
  public void leave(Rank rank) {}

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }

  private String nextReply() {
    try {
      return Objects.requireNonNullElse(
          replies.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS),
          "no answer within " + PATIENCE.toSeconds() + " s");
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new FabricException("interrupted", e);
    }
  }

  private void collectReplies() {
    try (BufferedReader output = process.inputReader(StandardCharsets.UTF_8)) {
      for (String line = output.readLine(); line != null; line = output.readLine()) {
        // It may follow half a line of a library's.
        int start = Math.max(line.indexOf(OwnerMain.ANSWER), line.indexOf(OwnerMain.FAILURE));
        if (start >= 0) {
          replies.add(line.substring(start));
        } else {
          System.err.println(line);
        }
      }
    } catch (IOException destroyed) {
      // As at its end.
    }
    replies.add("it ended");
  }
}
