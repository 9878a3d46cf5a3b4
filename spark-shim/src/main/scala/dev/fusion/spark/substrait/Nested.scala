package dev.fusion.spark.substrait

import dev.fusion.spark.Refusal
import org.apache.spark.sql.catalyst.expressions._
import org.apache.spark.sql.fusion.Shim
import org.apache.spark.sql.types._

/** Structs, arrays and maps. */
private[substrait] object Nested {

  /** Functions whose arguments are the children, and that no row makes fail. */
  private val names: Map[Class[_], String] = Map(
    classOf[ArrayContains] -> "array_contains",
    classOf[ArrayPosition] -> "array_position",
    classOf[ArrayMin] -> "array_min",
    classOf[ArrayMax] -> "array_max",
    classOf[ArrayJoin] -> "array_join",
    classOf[ArrayRemove] -> "array_remove",
    classOf[Flatten] -> "flatten",
    classOf[MapKeys] -> "map_keys",
    classOf[MapValues] -> "map_values",
    classOf[GetMapValue] -> "map_get"
  )

  private val sets: Map[Class[_], String] = Map(
    classOf[ArrayDistinct] -> "array_distinct",
    classOf[ArrayUnion] -> "array_union",
    classOf[ArrayIntersect] -> "array_intersect",
    classOf[ArrayExcept] -> "array_except",
    classOf[ArraysOverlap] -> "arrays_overlap"
  )

  private def isArray(e: Expression) = e.dataType.isInstanceOf[ArrayType]

  val call: PartialFunction[Expression, Call] = {
    case Named(call, _) => call
    case e if names.contains(e.getClass) => Call(names(e.getClass), e.children)
    case e if sets.contains(e.getClass) =>
      Refusal.when(Types.hasFloats(e.children.head.dataType), s"${e.prettyName} of floats")
      Call(sets(e.getClass), e.children)

    case e: CreateNamedStruct => Call("make_struct", e.valExprs)
    case GetStructField(struct, at, _) => Call("field", Seq(struct, Literal(at)))
    case e: GetArrayStructFields => Call("array_fields", Seq(e.child, Literal(e.ordinal)))

    case CreateArray(elements, _) if elements.nonEmpty => Call("make_array", elements)
    case Size(collection, false) => Call("size", Seq(collection))
    // Spark puts this test before a look-up. A scan has sizes without packing its maps.
    case IsNotNull(map: Attribute) if map.dataType.isInstanceOf[MapType] =>
      Call("is_not_null", Seq(Size(map, legacySizeOfNull = false)))
    case Size(collection, true) => Call("coalesce", Seq(Size(collection, false), Literal(-1)))
    case GetArrayItem(array, index, fails) if index.dataType == IntegerType =>
      Call("array_get", Seq(array, index), OnError.failing(fails), declines = fails)
    case ElementAt(array, index, None, fails) if isArray(array) =>
      val mayBeZero = IntegerLiteral.unapply(index).forall(_ == 0)
      Call("element_at", Seq(array, index), OnError.failing(fails), fails || mayBeZero)
    case ElementAt(map, key, None, _) => Call("map_get", Seq(map, key))

    case e @ Concat(arrays) if isArray(e) => Call("array_concat", arrays)
    case Reverse(array) if isArray(array) => Call("array_reverse", Seq(array))
    case SortArray(array, ascends) => Call("array_sort", Seq(array, ascends, ascends))
    case e: Slice => Call("slice", e.children, declines = true)
    case e: ArrayRepeat => Call("array_repeat", e.children, declines = true)
    case e: Sequence if Shim.isIntegral(e.start.dataType) =>
      Call("sequence", e.children, declines = true)
    case e: ArraysZip if e.children.nonEmpty => Call("arrays_zip", e.children)

    case MapEntries(map) => Call("arrays_zip", Seq(MapKeys(map), MapValues(map)))
    case e: MapFromArrays => Call("make_map", e.children, declines = true)
  }

  /** Expressions that mean the same as others, in which they may name a child more than once. */
  val rewritten: PartialFunction[Expression, Expression] = {
    case e: CreateMap if e.children.nonEmpty =>
      MapFromArrays(CreateArray(e.keys), CreateArray(e.values))
    case MapConcat(maps) if maps.nonEmpty && maps.forall(Functions.isTotal) =>
      MapFromArrays(Concat(maps.map(MapKeys)), Concat(maps.map(MapValues)))
    case ArrayInsert(array, IntegerLiteral(1), element, _) if Functions.isTotal(element) =>
      Concat(Seq(CreateArray(Seq(element)), array))
    case ArrayInsert(array, IntegerLiteral(-1), element, false) if Functions.isTotal(element) =>
      Concat(Seq(array, CreateArray(Seq(element))))
    case e: Cast if e.evalMode != EvalMode.TRY && isConverted(e) => cast(e)
  }

  /** Whether the engine has one type for both, which differ at most in names and nullability. */
  def isSameType(from: DataType, to: DataType): Boolean =
    Types.isNested(from) && DataType.equalsStructurally(from, to, ignoreNullability = true)

  private def isConverted(e: Cast): Boolean = e.child.deterministic &&
    !isSameType(e.child.dataType, e.dataType) && (e.child.dataType -> e.dataType match {
      case (_: ArrayType, _: ArrayType) | (_: StructType, _: StructType) => true
      case _ => false
    })

  private def cast(e: Cast): Expression = {
    def part(value: Expression, to: DataType) = e.copy(child = value, dataType = to)
    e.dataType match {
      case ArrayType(to, _) => EachElement.of(e.child)((element, _) => part(element, to))
      case other =>
        val fields = other.asInstanceOf[StructType].zipWithIndex.flatMap { case (field, i) =>
          Seq(Literal(field.name), part(GetStructField(e.child, i), field.dataType))
        }
        If(IsNull(e.child), Literal(null, other), CreateNamedStruct(fields))
    }
  }
}

/** A call of the engine's that no expression of Spark's stands for. It cannot decline. */
private[substrait] final case class Named(call: Call, dataType: DataType)
    extends Expression
    with Unevaluable {
  override def children: Seq[Expression] = call.arguments

  override def nullable: Boolean = true

  override protected def withNewChildrenInternal(replaced: IndexedSeq[Expression]): Expression =
    copy(call.copy(arguments = replaced))
}
