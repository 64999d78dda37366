package io.weft.fabric.rank;

import io.weft.fabric.transport.Transport;
import java.util.Map;

/**
 * The way to a peer, or to one of its regions.
 *
 * @param refusals why each transport that is preferred to this one was passed over, by name
 */
public record Route(Transport transport, Map<String, String> refusals) {}
