import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Collections;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.Type;

/**
 * Checks that the Spark on the class path has every class and member that a jar refers to, and no
 * abstract method that the jar's classes lack. Spark's internals change in patch releases.
 */
public class Linkage {
  private static final int CLASS = 7;
  private static final int FIELD = 9;
  private static final int INTERFACE_METHOD = 11;

  private static final Set<String> problems = new TreeSet<>();

  public static void main(String[] arguments) throws IOException {
    try (JarFile jar = new JarFile(arguments[0])) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        if (entry.getName().endsWith(".class")) {
          check(new ClassReader(jar.getInputStream(entry)));
        }
      }
    }
    problems.forEach(System.err::println);
    System.exit(problems.isEmpty() ? 0 : 1);
  }

  private static void check(ClassReader file) {
    for (int i = 1; i < file.getItemCount(); i++) {
      try {
        checkConstant(file, file.getItem(i));
      } catch (ClassNotFoundException | LinkageError failure) {
        problems.add(file.getClassName() + ": " + failure);
      }
    }
    try {
      Class<?> own = load(file.getClassName());
      for (Method method : own.getMethods()) {
        if (Modifier.isAbstract(method.getModifiers()) && !Modifier.isAbstract(own.getModifiers())) {
          problems.add(own.getName() + " does not implement " + method);
        }
      }
    } catch (ClassNotFoundException | LinkageError failure) {
      problems.add(file.getClassName() + ": " + failure);
    }
  }

  private static void checkConstant(ClassReader file, int at) throws ClassNotFoundException {
    // The slot after a long or a double is empty.
    int tag = at == 0 ? 0 : file.readByte(at - 1);
    char[] buffer = new char[file.getMaxStringLength()];
    if (tag == CLASS) {
      load(file.readUTF8(at, buffer));
    } else if (FIELD <= tag && tag <= INTERFACE_METHOD) {
      String owner = file.readClass(at, buffer);
      int member = file.getItem(file.readUnsignedShort(at + 2));
      String wanted = file.readUTF8(member, buffer) + file.readUTF8(member + 2, buffer);
      boolean isJdks = owner.startsWith("java/") || owner.startsWith("[");
      if (!isJdks && ancestry(load(owner)).flatMap(Linkage::members).noneMatch(wanted::equals)) {
        problems.add(file.getClassName() + " needs " + owner + "." + wanted);
      }
    }
  }

  private static Class<?> load(String name) throws ClassNotFoundException {
    return Class.forName(name.replace('/', '.'), false, ClassLoader.getSystemClassLoader());
  }

  private static Stream<Class<?>> ancestry(Class<?> own) {
    Stream<Class<?>> parents =
        Stream.concat(Stream.of(own.getSuperclass()), Arrays.stream(own.getInterfaces()));
    return Stream.concat(
        Stream.of(own, Object.class), parents.filter(Objects::nonNull).flatMap(Linkage::ancestry));
  }

  private static Stream<String> members(Class<?> own) {
    return Stream.of(
            Arrays.stream(own.getDeclaredMethods())
                .map(method -> method.getName() + Type.getMethodDescriptor(method)),
            Arrays.stream(own.getDeclaredConstructors())
                .map(constructor -> "<init>" + Type.getConstructorDescriptor(constructor)),
            Arrays.stream(own.getDeclaredFields())
                .map(field -> field.getName() + Type.getDescriptor(field.getType())))
        .flatMap(names -> names);
  }
}
