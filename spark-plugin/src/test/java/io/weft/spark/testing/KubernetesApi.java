package io.weft.spark.testing;

import static org.awaitility.Awaitility.await;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.weft.nativeloader.testing.Requirements;
import io.weft.testbed.Command;
import io.weft.testbed.Network;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Kubernetes' own API server over etcd, with no node, scheduler or controller. */
public final class KubernetesApi implements AutoCloseable {
  public static final String NAMESPACE = "/api/v1/namespaces/default";

  private final Path folder;
  private final String url;
  private final String token = UUID.randomUUID().toString();
  private final List<Process> daemons = new ArrayList<>();
  private HttpClient client;

  /** Listens on {@code address}, which may not be a loopback address. */
  public KubernetesApi(Path folder, String address) throws Exception {
    this.folder = Files.createDirectories(folder);
    int port = Network.freePort();
    this.url = "https://" + address + ":" + port;
    String etcd = "http://127.0.0.1:" + Network.freePort();
    Files.writeString(folder.resolve("token"), token);
    KeyPair keys = KeyPairGenerator.getInstance("RSA").generateKeyPair();
    try {
      start(
          "etcd",
          "--unsafe-no-fsync",
          "--listen-client-urls=" + etcd,
          "--advertise-client-urls=" + etcd,
          "--listen-peer-urls=http://127.0.0.1:" + Network.freePort());
      start(
          "kube-apiserver",
          "--etcd-servers=" + etcd,
          "--bind-address=" + address,
          "--advertise-address=" + address,
          "--secure-port=" + port,
          "--cert-dir=" + folder,
          "--token-auth-file=" + Files.writeString(folder.resolve("tokens"), token + ",test,1"),
          "--service-account-issuer=" + url,
          "--service-account-key-file=" + pem("PUBLIC", keys.getPublic().getEncoded()),
          "--service-account-signing-key-file=" + pem("PRIVATE", keys.getPrivate().getEncoded()),
          "--service-cluster-ip-range=198.19.0.0/24",
          // Only a controller would make the default account.
          "--disable-admission-plugins=ServiceAccount");
      await()
          .atMost(Duration.ofMinutes(1))
          .ignoreExceptions()
          .until(
              () -> {
                client = HttpClient.newBuilder().sslContext(trusting(certificate())).build();
                return get(NAMESPACE).has("metadata");
              });
    } catch (IOException | RuntimeException e) {
      close();
      throw new IllegalStateException(SparkSubmit.endsOfLogs(folder), e);
    }
  }

  /** Skips the test where there are none. */
  public static Path programs() {
    String home = System.getenv("WEFT_TEST_KUBERNETES_HOME");
    Requirements.require(home != null, "kube-apiserver and etcd in WEFT_TEST_KUBERNETES_HOME");
    return Path.of(home, "bin");
  }

  /** With which both {@code spark-submit} and a driver's pod reach it. */
  public Map<String, String> settings() {
    return Map.of(
        "spark.master",
        "k8s://" + url,
        "spark.kubernetes.driver.master",
        url,
        "spark.kubernetes.container.image",
        "spark",
        "spark.kubernetes.authenticate.submission.oauthToken",
        token,
        "spark.kubernetes.authenticate.submission.caCertFile",
        certificate().toString(),
        "spark.kubernetes.authenticate.driver.mounted.oauthTokenFile",
        folder.resolve("token").toString(),
        "spark.kubernetes.authenticate.driver.mounted.caCertFile",
        certificate().toString());
  }

  public JsonNode get(String path) throws IOException, InterruptedException {
    return send("GET", path, "application/json", "");
  }

  /** Throws if the server finds anything wrong with it, such as a field that it does not know. */
  public JsonNode create(String path, String yaml) throws IOException, InterruptedException {
    return send("POST", path + "?fieldValidation=Strict", "application/yaml", yaml);
  }

  JsonNode send(String method, String path, String type, String body)
      throws IOException, InterruptedException {
    HttpResponse<String> reply =
        client.send(
            HttpRequest.newBuilder(URI.create(url + path))
                .header("Authorization", "Bearer " + token)
                .header("Content-Type", type)
                .method(method, HttpRequest.BodyPublishers.ofString(body))
                .build(),
            HttpResponse.BodyHandlers.ofString());
    if (reply.statusCode() >= 300) {
      throw new IOException(reply.body());
    }
    return new ObjectMapper().readTree(reply.body());
  }

  @Override
  public void close() {
    daemons.forEach(daemon -> daemon.destroyForcibly().onExit().join());
  }

  private Path certificate() {
    return folder.resolve("apiserver.crt");
  }

  private Path pem(String kind, byte[] key) throws IOException {
    return Files.writeString(
        folder.resolve(kind),
        "-----BEGIN %1$s KEY-----\n%2$s\n-----END %1$s KEY-----\n"
            .formatted(kind, Base64.getMimeEncoder().encodeToString(key)));
  }

  private void start(String program, String... options) throws IOException {
    daemons.add(
        new Command(programs().resolve(program).toString())
            .with(options)
            .in(folder)
            .loggingTo(folder.resolve(program + ".log"))
            .start());
  }

  private static SSLContext trusting(Path certificate)
      throws IOException, GeneralSecurityException {
    KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
    trusted.load(null, null);
    try (InputStream in = Files.newInputStream(certificate)) {
      trusted.setCertificateEntry(
          "server", CertificateFactory.getInstance("X.509").generateCertificate(in));
    }
    TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
    trust.init(trusted);
    SSLContext context = SSLContext.getInstance("TLS");
    context.init(null, trust.getTrustManagers(), null);
    return context;
  }
}
