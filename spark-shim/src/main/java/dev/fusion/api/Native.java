package dev.fusion.api;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.Consumer;

/** The functions of jni-bridge, and the loading of its library from this jar. */
final class Native {
  private static boolean loaded;

  private Native() {}

  static synchronized void load() {
    if (loaded) {
      return;
    }
    String name = System.mapLibraryName("fusion_jni");
    String resource = "/dev/fusion/native/" + System.getProperty("os.arch") + "/" + name;
    try (InputStream library = Native.class.getResourceAsStream(resource)) {
      if (library == null) {
        throw new FileNotFoundException("the jar has no " + resource);
      }
      withCopy(name, library, System::load);
    
    } catch (IOException | LinkageError cause) {
      throw new FusionException("cannot load Fusion's native library: " + cause, cause);
    }
    loaded = true;
  }

  /** Gives {@code load} the path of a copy of a library, which is deleted afterwards. */
  static void withCopy(String name, InputStream library, Consumer<String> load) throws IOException {
    // A private folder, so that no other user can swap the file before it is loaded.
    Path folder = Files.createTempDirectory("fusion");
    Path copy = folder.resolve(name);
    try {
      Files.copy(library, copy);
      load.accept(copy.toAbsolutePath().toString());
    } finally {
      Files.deleteIfExists(copy);
      Files.delete(folder);
    }
  }

  /** Takes an id and a path, and gives the names of the library's pipelines. */
  static native byte[] loadPipelines(byte[] library);

  /** Gives what {@link Query} tells of a plan. */
  static native byte[] describe(byte[] plan);

  /** Starts a plan on the bindings that {@link Run} wrote, and fills an Arrow C stream. */
  static native void export(byte[] plan, byte[] bindings, long result);

  /** Compiles a plan into the cache, or throws. */
  static native void check(byte[] plan);

  /** Starts a plan on the bindings that {@link Inputs} wrote, and gives a handle. */
  static native long open(byte[] plan, byte[] inputs);

  /** Gives the ordinal of a {@link Execution.Progress}, or -1 - i when input i needs a batch. */
  static native int step(long handle, long[] batch, Execution caller);

  /** Hands a batch to an input. A length of 0 ends the input. */
  static native void push(long handle, int input, byte[] batch, int length);

  /** Hands the current batch of one run to an input of another. */
  static native void forward(long from, long to, int input);

  /** Gives the four numbers of an {@link Execution.Counts} for each input. */
  static native long[] counts(long handle);

  /** Gives what {@link Measures#of} reads. */
  static native long[] measures(long handle);

  /** Gives pairs of a relation's anchor and its pipeline. */
  static native long[] anchors(byte[] plan);

  /** Gives each column of some rows, after its length. */
  static native byte[] encodeForCache(byte[] rows, int length, byte[] kinds, boolean compress);

  /** Sends the rest of the result into blocks, as {@link Shuffle} wrote. */
  static native void shuffle(long handle, byte[] description);

  /** Gives each partition's bytes, then each partition's rows, then the bytes of strings. */
  static native long[] blockSizes(long handle);

  static native byte[] blocks(long handle, int partition);

  static native void appendBlocks(long handle, byte[] path);

  /** Starts an {@link ArrowOutput}, and gives a handle. */
  static native long openArrow(byte[] options);

  /** Adds the current batch of a run. */
  static native void addArrow(long output, long from);

  /** Gives the layout of the next Arrow batch, or nothing. */
  static native long[] nextArrow(long output, boolean isLast);

  /** Puts held rows before the columns that were just pushed to an input of a run. */
  static native void prependHeld(long output, int rows, long to, int input);

  static native void closeArrow(long output);

  static native void close(long handle);

  static native int openHandles();

  static native void spill(long handle);

  static native long openPool(byte[] options);

  static native void setLimit(long pool, long bytes);

  /** Gives the bytes that are used (0), that were at most (1), or that have been spilled (2). */
  static native long poolCount(long pool, int which);

  static native void cancel(long pool);

  static native void closePool(long pool);

  static native long sharedBytes();

  static native void trim(int keepMillis);
}
