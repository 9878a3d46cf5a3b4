package dev.fusion.api;

import dev.fusion.api.FusionException.Kind;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * A shared library that has called {@code fusion::register_pipelines!}. Its code runs in this
 * process, and is never unloaded. A copy is loaded, so the file may change or go afterwards.
 */
public final class PipelineLibrary {
  private static final byte[] CALL = "\0call".getBytes(StandardCharsets.UTF_8);
  private static final Map<String, PipelineLibrary> LOADED = new ConcurrentHashMap<>();

  private final String id;
  private List<String> names;

  private PipelineLibrary(String id, byte[] contents) {
    this.id = id;
    Native.load();
    try {
      String name = System.mapLibraryName("pipelines");
      Native.withCopy(name, new ByteArrayInputStream(contents), this::open);
    } catch (IOException cause) {
      throw new FusionException("cannot copy a library of pipelines: " + cause, cause);
    }
  }

  private void open(String path) {
    Wire library = new Wire();
    library.putText(id);
    library.putText(path);
    Wire.Reader answer = new Wire.Reader(Native.loadPipelines(library.toArray()));
    names = answer.list(answer::text);
  }

  /** Loads a library, unless one with the same contents is loaded. */
  public static PipelineLibrary load(Path file) {
    try {
      return load(Files.readAllBytes(file));
    } catch (NoSuchFileException cause) {
      throw new FusionException(Kind.FILE_NOT_FOUND, "there is no library at " + file, cause);
    } catch (IOException cause) {
      throw new FusionException(Kind.FILE_UNREADABLE, "cannot read " + file + ": " + cause, cause);
    }
  }

  /** The same for a library's contents, such as those of a resource in a jar. */
  public static PipelineLibrary load(byte[] contents) {
    try {
      String id = HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(contents));
      return LOADED.computeIfAbsent(id, absent -> new PipelineLibrary(id, contents));
    } catch (NoSuchAlgorithmException impossible) {
      throw new AssertionError("every JVM has SHA-256", impossible);
    }
  }

  /** Whether this process has loaded the library that has an {@link #id}. */
  public static boolean isLoaded(String id) {
    return LOADED.containsKey(id);
  }

  /** A digest of its contents. */
  public String id() {
    return id;
  }

  /** The names of its pipelines. */
  public List<String> names() {
    return names;
  }

  /** The pipeline whose struct has this name. */
  public Query pipeline(String name) {
    if (!names.contains(name)) {
      String message = "the library has no pipeline " + name + ", only " + names;
      throw new FusionException(Kind.INVALID, message, null);
    }
    Wire call = new Wire();
    call.room(CALL.length).put(CALL);
    call.putText(id);
    call.putText(name);
    return new Query(call.toArray(), true);
  }
}
