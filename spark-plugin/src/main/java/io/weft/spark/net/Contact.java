package io.weft.spark.net;

import java.util.UUID;

/**
 * Where an endpoint listens.
 *
 * @param token goes with every request, because a dead process's port may pass to another
 *     application, whose shuffles have the same ids
 */
record Contact(String host, int port, UUID token) {
  static Contact parse(String text) {
    String[] parts = text.split(" ", -1);
    return new Contact(parts[0], Integer.parseInt(parts[1]), UUID.fromString(parts[2]));
  }

  String text() {
    return host + " " + port + " " + token;
  }
}
