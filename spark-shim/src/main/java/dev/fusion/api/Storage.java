package dev.fusion.api;

import java.io.Closeable;
import java.io.IOException;

/** A file system or object store that the JVM reads for the engine. */
public interface Storage {
  /** Throws {@link java.io.FileNotFoundException} if there is no such file. */
  File open(String path) throws IOException;

  /** An open file, which several threads read at once. */
  interface File extends Closeable {
    long size() throws IOException;

    /** Fills all of {@code bytes} with those from {@code offset}. */
    void read(long offset, byte[] bytes) throws IOException;
  }
}
