package dev.fusion.spark.iceberg

import java.lang.reflect.{Executable, InvocationTargetException, Method}

import scala.jdk.CollectionConverters._
import scala.util.control.NonFatal

import dev.fusion.spark.Refusal

/**
 * One of Iceberg's objects. The plugin is built without Iceberg, which may be of any release and in
 * any class loader. A member that it lacks is a [[Refusal]], and its exceptions arrive unchanged.
 */
private[iceberg] final class Reflected(val value: AnyRef) {
  import Reflected._

  def apply(method: String, arguments: Any*): Reflected =
    call(value.getClass, value, method, arguments)

  def has(method: String): Boolean = methods.get(value.getClass).contains(method)

  /** Calls a method that releases name differently. */
  def either(method: String, older: String): Reflected = apply(if (has(method)) method else older)

  def as[T]: T = value.asInstanceOf[T]

  def option: Option[Reflected] = Option(value).map(_ => this)

  def items: Seq[Reflected] = as[java.lang.Iterable[AnyRef]].asScala.map(new Reflected(_)).toVector

  /** The name of its class. Here and below, such names leave out `org.apache.iceberg`. */
  def className: String = value.getClass.getName.stripPrefix(Package)

  def isA(name: String): Boolean = load(name).isInstance(value)

  /** Calls a static method of a class from the same Iceberg as this object. */
  def static(owner: String, method: String, arguments: Any*): Reflected =
    call(load(owner), null, method, arguments)

  /** Makes an object of such a class, from the first of `choices` that a constructor takes. */
  def create(name: String, choices: Seq[Any]*): Reflected = {
    val all = load(name).getDeclaredConstructors.toSeq
    val fitting = for (values <- choices.map(plain); own <- all if takes(own, values)) yield {
      own.setAccessible(true)
      () => own.newInstance(values: _*).asInstanceOf[AnyRef]
    }
    unwrapped(fitting.headOption.getOrElse(throw lacking(name))())
  }

  override def toString: String = String.valueOf(value)

  private def load(name: String): Class[_] =
    try Class.forName(Package + name, false, value.getClass.getClassLoader)
    catch { case _: ClassNotFoundException => throw lacking(name) }
}

private[iceberg] object Reflected {
  val Package = "org.apache.iceberg."

  /** Turns any failure into a refusal. If the fault is the table's, Iceberg then reports it. */
  def refusing[T](work: => T): T =
    try work
    catch {
      case refusal: Refusal => throw refusal
      case NonFatal(failure) => throw Refusal(s"Iceberg failed with ${failure.getClass.getName}")
    }

  private val methods = new ClassValue[Map[String, Seq[Method]]] {
    override def computeValue(owner: Class[_]): Map[String, Seq[Method]] = {
      val lineage = Iterator.iterate[Class[_]](owner)(_.getSuperclass).takeWhile(_ != null)
      (lineage.flatMap(_.getDeclaredMethods.toSeq).toVector ++ owner.getMethods).groupBy(_.getName)
    }
  }

  private def call(owner: Class[_], on: AnyRef, name: String, arguments: Seq[Any]): Reflected = {
    val values = plain(arguments)
    val method = methods
      .get(owner)
      .getOrElse(name, Nil)
      .find(own => takes(own, values) && own.trySetAccessible())
      .getOrElse(throw lacking(s"${owner.getSimpleName}.$name"))
    unwrapped(method.invoke(on, values: _*))
  }

  private def plain(arguments: Seq[Any]): Seq[AnyRef] = arguments.map {
    case own: Reflected => own.value
    case other => other.asInstanceOf[AnyRef]
  }

  private def takes(member: Executable, values: Seq[AnyRef]): Boolean =
    member.getParameterTypes.toSeq.corresponds(values) { (wanted, value) =>
      java.lang.invoke.MethodType.methodType(wanted).wrap.returnType.isInstance(value)
    }

  private def unwrapped(work: => AnyRef): Reflected =
    try new Reflected(work)
    catch { case failure: InvocationTargetException => throw failure.getCause }

  private def lacking(member: String) = Refusal(s"this release of Iceberg has no $member")
}
