package io.weft.fabric.rank;

import io.weft.fabric.FabricException;
import io.weft.fabric.memory.Mapping;
import io.weft.fabric.memory.RegionGoneException;
import io.weft.fabric.memory.Window;
import io.weft.fabric.transport.Liveness;
import io.weft.fabric.transport.Transport;
import io.weft.fabric.transport.UnreachableException;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** Another process's heap, through the first transport that reaches it. */
final class RemotePeer implements Peer {
  private record Import(String key, Window window) {}

  private final Directory directory;
  private final List<Transport> transports;
  private final Transport transport;
  private final Transport.Link link;
  private final Map<String, String> refusals;
  private final Map<Integer, Import> imports = new ConcurrentHashMap<>();
  private volatile Member member;
  private boolean closed;

  private RemotePeer(
      Member member,
      Directory directory,
      List<Transport> transports,
      Transport transport,
      Transport.Link link,
      Map<String, String> refusals) {
    this.member = member;
    this.directory = directory;
    this.transports = transports;
    this.transport = transport;
    this.link = link;
    this.refusals = refusals;
  }

  static RemotePeer connect(Member member, List<Transport> transports, Directory directory) {
    Map<String, String> refusals = new LinkedHashMap<>();
    for (Transport transport : transports) {
      String contact = member.contacts().get(transport.name());
      if (contact == null) {
        refusals.put(transport.name(), "it does not run this transport");
        continue;
      }
      try {
        return new RemotePeer(
            member, directory, transports, transport, transport.connect(contact), refusals);
      } catch (UnreachableException e) {
        refusals.put(transport.name(), e.reason());
      }
    }
    throw new NoRouteException(member.rank(), refusals);
  }

  @Override
  public Rank rank() {
    return member.rank();
  }

  @Override
  public Transport transport() {
    return transport;
  }

  @Override
  public Map<String, String> refusals() {
    return Collections.unmodifiableMap(refusals);
  }

  @Override
  public Optional<String> contact(String transportName) {
    return Optional.ofNullable(member.contacts().get(transportName));
  }

  @Override
  public Window window(int regionId) {
    Import known = imports.get(regionId);
    return (known != null ? known : importRegion(regionId)).window();
  }

  @Override
  public Window open(int regionId) {
    Member.Exported region = describe(regionId);
    String key = region.keys().get(transport.name());
    if (key != null) {
      return link.open(key, region.size());
    }
    Map<String, String> refused = new LinkedHashMap<>();
    for (Transport other : transports) {
      String otherKey = region.keys().get(other.name());
      String contact = member.contacts().get(other.name());
      try {
        if (otherKey == null || contact == null) {
          throw new UnreachableException("it cannot carry this memory");
        }
        return other.connect(contact).open(otherKey, region.size());
      } catch (UnreachableException e) {
        refused.put(other.name(), e.reason());
      }
    }
    throw new NoRouteException(rank(), refused);
  }

  @Override
  public Optional<Mapping> map(int regionId, Mapping.Request request) {
    Member.Exported region = describe(regionId);
    String key = region.keys().get(transport.name());
    return key == null ? Optional.empty() : link.map(key, region.size(), request);
  }

  @Override
  public Liveness liveness() {
    return link.liveness();
  }

  private synchronized Import importRegion(int regionId) {
    if (closed) {
      throw new PeerLostException(rank());
    }
    Import imported = imports.get(regionId);
    if (imported == null) {
      Member.Exported region = describe(regionId);
      String key = region.keys().get(transport.name());
      if (key == null) {
        throw new FabricException(
            "rank %s does not export region %d over %s"
                .formatted(rank(), regionId, transport.name()));
      }
      imported = new Import(key, link.open(key, region.size()));
      imports.put(regionId, imported);
    }
    return imported;
  }

  private synchronized Member.Exported describe(int regionId) {
    if (!member.regions().containsKey(regionId)) {
      member =
          directory.find(List.of(rank())).stream()
              .findAny()
              .orElseThrow(() -> new PeerLostException(rank()));
    }
    Member.Exported region = member.regions().get(regionId);
    if (region == null) {
      throw new RegionGoneException("rank " + rank() + " has retired region " + regionId);
    }
    return region;
  }

  /** A mapping keeps memory alive after its owner has retired it or died. */
  void dropGoneRegions() {
    imports.forEach(
        (regionId, imported) -> {
          if (link.isGone(imported.key())) {
            imports.remove(regionId);
            imported.window().close();
          }
        });
  }

  synchronized void close() {
    closed = true;
    imports.values().forEach(imported -> imported.window().close());
    imports.clear();
  }
}
