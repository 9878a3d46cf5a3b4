package dev.fusion.api;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.NoSuchFileException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;

/** A file of a {@link Storage}, opened and read in the background for native code. */
final class RemoteFile {
  /** They mostly wait. Below S3A's least default of 96 connections. */
  private static final int THREADS =
      Math.min(80, Math.max(16, 6 * Runtime.getRuntime().availableProcessors()));

  private static final ThreadPoolExecutor POOL =
      new ThreadPoolExecutor(
          THREADS, THREADS, 30, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), RemoteFile::thread);

  static {
    POOL.allowCoreThreadTimeOut(true);
  }

  private static final ThreadLocal<List<Storage>> BOUND = new ThreadLocal<>();

  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();
  /** The engine, and each piece of work that has not ended. The last closes the file. */
  private final AtomicInteger users = new AtomicInteger(1);

  private final Future<Long> size;
  private volatile Storage.File file;

  private static Thread thread(Runnable work) {
    // A task's inheritable thread-locals would outlive it here.
    Thread thread = new Thread(null, work, "fusion-fetch", 0, false);
    thread.setDaemon(true);
    return thread;
  }

  /** Lets native code find {@code storages} while {@code start} runs. */
  static long binding(List<Storage> storages, LongSupplier start) {
    BOUND.set(storages);
    try {
      return start.getAsLong();
    } finally {
      BOUND.remove();
    }
  }

  private static Storage bound(int number) {
    return BOUND.get().get(number);
  }

  private RemoteFile(Storage storage, String path) {
    size = submit(() -> (file = storage.open(path)).size());
  }

  private long size() throws IOException {
    return await(size);
  }

  /** Only after {@link #size}. */
  private Fetch fetch(long offset, int length) {
    return new Fetch(
        submit(
            () -> {
              byte[] bytes = new byte[length];
              file.read(offset, bytes);
              return bytes;
            }));
  }

  private void release() {
    if (users.decrementAndGet() == 0 && file != null) {
      try {
        file.close();
      } catch (IOException unimportant) {
        // Every byte that was wanted has been read.
      }
    }
  }

  private <T> Future<T> submit(Callable<T> work) {
    CompletableFuture<T> result = new CompletableFuture<>();
    users.incrementAndGet();
    POOL.execute(
        () -> {
          Thread.currentThread().setContextClassLoader(loader);
          try {
            if (!result.isCancelled()) {
              result.complete(work.call());
            }
          } catch (Throwable failure) {
            result.completeExceptionally(failure);
          } finally {
            release();
            Thread.currentThread().setContextClassLoader(null);
          }
        });
    return result;
  }

  private static <T> T await(Future<T> result) throws IOException {
    try {
      return result.get();
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted while waiting for a read");
    } catch (ExecutionException failed) {
      Throwable cause = failed.getCause();
      boolean isMissing =
          cause instanceof FileNotFoundException || cause instanceof NoSuchFileException;
      throw isMissing ? new FileNotFoundException(cause.getMessage()) : new IOException(cause);
    }
  }

  private record Fetch(Future<byte[]> result) {
    byte[] bytes() throws IOException {
      return await(result);
    }

    /** A read that has begun ends undisturbed, since an interrupt can break a shared client. */
    void release() {
      result.cancel(false);
    }
  }
}
