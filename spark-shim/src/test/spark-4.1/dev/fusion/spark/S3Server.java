package dev.fusion.spark;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.core.interceptor.Context;
import software.amazon.awssdk.core.interceptor.ExecutionAttributes;
import software.amazon.awssdk.core.interceptor.ExecutionInterceptor;
import software.amazon.awssdk.http.SdkHttpMethod;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.s3.S3Client;

/** SeaweedFS on loopback, with one bucket that needs credentials. Tests and benchmarks share it. */
public final class S3Server implements AutoCloseable {
  public static final String BUCKET = "s3a://tables";
  private static final String USER = "tester";
  private static final String SECRET = "not-a-secret";
  private static final long LATENCY_NANOS = 20_000_000;

  /** The GET requests so far, and the most requests that have been waiting at once. */
  public static final AtomicInteger GETS = new AtomicInteger();

  public static final AtomicInteger MOST_AT_ONCE = new AtomicInteger();
  private static final AtomicInteger WAITING = new AtomicInteger();

  private final Process process;
  private final int port;

  /** Delays each of S3A's requests, as a distant store would. */
  public static final class Latency implements ExecutionInterceptor {
    @Override
    public void beforeTransmission(Context.BeforeTransmission sent, ExecutionAttributes unused) {
      GETS.addAndGet(sent.httpRequest().method() == SdkHttpMethod.GET ? 1 : 0);
      MOST_AT_ONCE.accumulateAndGet(WAITING.incrementAndGet(), Math::max);
      for (long end = System.nanoTime() + LATENCY_NANOS; end > System.nanoTime(); ) {
        LockSupport.parkNanos(end - System.nanoTime());
      }
      WAITING.decrementAndGet();
    }
  }

  /** Starts the program {@code weed} on a folder, which keeps the objects. */
  public S3Server(String weed, Path folder) throws IOException, InterruptedException {
    Path users = folder.resolve("users.json");
    Files.writeString(
        users,
        """
        {"identities": [{"name": "tester", "actions": ["Admin", "Read", "Write", "List"],
          "credentials": [{"accessKey": "%s", "secretKey": "%s"}]}]}"""
            .formatted(USER, SECRET));
    var command = new ArrayList<>(List.of(weed, "server", "-ip=127.0.0.1", "-dir=" + folder));
    command.addAll(List.of("-s3", "-s3.config=" + users, "-s3.port.iceberg=0", "-volume.max=64"));
    command.addAll(List.of("-master.telemetry=false", "-master.volumeSizeLimitMB=1024"));
    command.add("-master.peers=none");
    var free = new ArrayList<ServerSocket>();
    for (String part : List.of("s3", "master", "volume", "filer")) {
      for (String option : List.of(".port=", ".port.grpc=")) {
        var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        free.add(socket);
        command.add("-" + part + option + socket.getLocalPort());
      }
    }
    port = free.get(0).getLocalPort();
    for (ServerSocket socket : free) {
      socket.close();
    }
    Path log = folder.resolve("log.txt");
    var builder = new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true);
    process = builder.redirectOutput(log.toFile()).start();
    Runtime.getRuntime().addShutdownHook(new Thread(this::close));
    for (int tries = 0; !isListening(); tries++) {
      if (tries == 1200 || !process.isAlive()) {
        close();
        throw new IOException("SeaweedFS did not start:\n" + Files.readString(log));
      }
      Thread.sleep(100);
    }
    var credentials = StaticCredentialsProvider.create(AwsBasicCredentials.create(USER, SECRET));
    var client = S3Client.builder().credentialsProvider(credentials).region(Region.US_EAST_1);
    try (var s3 = client.endpointOverride(URI.create(endpoint())).forcePathStyle(true).build()) {
      if (s3.listBuckets().buckets().isEmpty()) {
        s3.createBucket(bucket -> bucket.bucket(URI.create(BUCKET).getHost()));
      }
    }
  }

  /** Prints the settings, one a line and then an empty one, and serves until its input ends. */
  public static void main(String[] weedAndFolder) throws IOException, InterruptedException {
    try (var server = new S3Server(weedAndFolder[0], Path.of(weedAndFolder[1]))) {
      server.settings().forEach((key, value) -> System.out.println(key + "=" + value));
      System.out.println();
      System.in.readAllBytes();
    }
  }

  private String endpoint() {
    return "http://127.0.0.1:" + port;
  }

  private boolean isListening() {
    try (var socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      return socket.isConnected();
    } catch (IOException refused) {
      return false;
    }
  }

  /** Hadoop's settings for the bucket. */
  public Map<String, String> settings() {
    return Map.of(
        "fs.s3a.impl", "org.apache.hadoop.fs.s3a.S3AFileSystem",
        "fs.s3a.endpoint", endpoint(),
        "fs.s3a.endpoint.region", "us-east-1",
        "fs.s3a.path.style.access", "true",
        "fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "fs.s3a.access.key", USER,
        "fs.s3a.secret.key", SECRET,
        "fs.s3a.fast.upload.buffer", "array",
        "fs.s3a.audit.execution.interceptors", Latency.class.getName());
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
