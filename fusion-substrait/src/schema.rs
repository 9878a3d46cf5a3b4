//! The Substrait messages that we read, with their fields' names and numbers from every version
//! of the specification. A field that is not accepted here is refused when its message is opened.
//!
//! An accepted field must be read, unless the specification says that it cannot change a result:
//! hints, optimisations, a best-effort filter, and the like.

use fusion_core::{Result, unsupported};
use std::fmt::Display;

type Field = (&'static str, u64);

pub struct Shape {
    pub name: &'static str,
    pub accepted: &'static [Field],
    /// Listed only so that a refusal can name a field that the binary form gives by number.
    refused: &'static [Field],
}

impl Shape {
    /// The name of the accepted field that the plan calls `given`.
    pub fn accept(&self, is: impl Fn(&Field) -> bool, given: impl Display) -> Result<&'static str> {
        match (self.accepted.iter().find(|f| is(f)), self.refused.iter().find(|f| is(f))) {
            (Some((name, _)), _) => Ok(name),
            (_, Some((name, _))) => Err(unsupported!("{}.{name}", self.name)),
            _ => Err(unsupported!("the unknown field {given} of {}", self.name)),
        }
    }
}

macro_rules! shapes {
    ($($id:ident $name:literal { $($field:ident = $number:literal)* }
        $(refuse { $($other:ident = $other_number:literal)* })?;)*) => {$(
        pub const $id: &Shape = &Shape {
            name: $name,
            accepted: &[$((stringify!($field), $number)),*],
            refused: &[$($((stringify!($other), $other_number)),*)?],
        };
    )*};
}

shapes! {
    PLAN "Plan" {
        extension_uris = 1 extensions = 2 relations = 3 advanced_extensions = 4
        expected_type_urls = 5 version = 6 parameter_bindings = 7 extension_urns = 8
        execution_behavior = 10
    } refuse { type_aliases = 9 };
    EXTENDED "ExtendedExpression" {
        extension_uris = 1 extensions = 2 referred_expr = 3 base_schema = 4
        advanced_extensions = 5 expected_type_urls = 6 version = 7 extension_urns = 8
    };
    REFERRED "ExpressionReference" { expression = 1 output_names = 3 } refuse { measure = 2 };
    VERSION "Version" { major_number = 1 minor_number = 2 patch_number = 3 git_hash = 4 producer = 5 };
    BINDING "DynamicParameterBinding" { parameter_anchor = 1 value = 2 };
    URI "SimpleExtensionURI" { extension_uri_anchor = 1 uri = 2 };
    URN "SimpleExtensionURN" { extension_urn_anchor = 1 urn = 2 };
    DECLARATION "SimpleExtensionDeclaration" {
        extension_type = 1 extension_type_variation = 2 extension_function = 3
    };
    DECLARED_FUNCTION "ExtensionFunction" {
        extension_uri_reference = 1 function_anchor = 2 name = 3 extension_urn_reference = 4
    };
    ADVANCED "AdvancedExtension" { optimization = 1 } refuse { enhancement = 2 };
    ANY "Any" { type_url = 1 value = 2 };
    PLAN_REL "PlanRel" { rel = 1 root = 2 };
    ROOT "RelRoot" { input = 1 names = 2 };

    REL "Rel" {
        read = 1 filter = 2 fetch = 3 aggregate = 4 sort = 5 join = 6 project = 7 set = 8
        extension_single = 9 cross = 12 hash_join = 13 expand = 16 window = 17 nested_loop_join = 18
    } refuse {
        extension_multi = 10 extension_leaf = 11 merge_join = 14 exchange = 15
        write = 19 ddl = 20 reference = 21 update = 22 top_n = 23 lateral_join = 24
    };
    COMMON "RelCommon" { direct = 1 emit = 2 hint = 3 advanced_extension = 4 rel_anchor = 5 };
    EMIT "Emit" { output_mapping = 1 };
    READ "ReadRel" {
        common = 1 base_schema = 2 filter = 3 projection = 4 virtual_table = 5 named_table = 7
        advanced_extension = 10 best_effort_filter = 11
    } refuse { local_files = 6 extension_table = 8 iceberg_table = 9 };
    VIRTUAL_TABLE "VirtualTable" { values = 1 expressions = 2 };
    NAMED_TABLE "NamedTable" { names = 1 advanced_extension = 10 };
    MASK "MaskExpression" { select = 1 maintain_singular_struct = 2 };
    STRUCT_SELECT "StructSelect" { struct_items = 1 };
    STRUCT_ITEM "StructItem" { field = 1 } refuse { child = 2 };
    FILTER "FilterRel" { common = 1 input = 2 condition = 3 advanced_extension = 10 };
    PROJECT "ProjectRel" { common = 1 input = 2 expressions = 3 advanced_extension = 10 };
    SET "SetRel" { common = 1 inputs = 2 op = 3 advanced_extension = 10 };
    EXPAND "ExpandRel" { common = 1 input = 2 fields = 4 advanced_extension = 10 };
    EXTENSION "ExtensionSingleRel" { common = 1 input = 2 detail = 3 };
    EXPAND_FIELD "ExpandField" { switching_field = 2 consistent_field = 3 };
    SWITCHING "SwitchingField" { duplicates = 1 };
    CROSS "CrossRel" { common = 1 left = 2 right = 3 advanced_extension = 10 };
    JOIN "JoinRel" {
        common = 1 left = 2 right = 3 expression = 4 post_join_filter = 5 type = 6
        advanced_extension = 10
    };
    NESTED_LOOP "NestedLoopJoinRel" {
        common = 1 left = 2 right = 3 expression = 4 type = 5 advanced_extension = 10
    };
    HASH_JOIN "HashJoinRel" {
        common = 1 left = 2 right = 3 post_join_filter = 6 type = 7 keys = 8 build_input = 9
        advanced_extension = 10 residual_expression = 11
    } refuse { left_keys = 4 right_keys = 5 };
    JOIN_KEY "ComparisonJoinKey" { left = 1 right = 2 comparison = 3 };
    COMPARISON "ComparisonType" { simple = 1 } refuse { custom_function_reference = 2 };
    SORT "SortRel" { common = 1 input = 2 sorts = 3 advanced_extension = 10 };
    SORT_FIELD "SortField" { expr = 1 direction = 2 } refuse { comparison_function_reference = 3 };
    FETCH "FetchRel" {
        common = 1 input = 2 offset = 3 count = 4 offset_expr = 5 count_expr = 6
        advanced_extension = 10
    };
    AGGREGATE "AggregateRel" {
        common = 1 input = 2 groupings = 3 measures = 4 grouping_expressions = 5
        advanced_extension = 10
    };
    GROUPING "Grouping" { grouping_expressions = 1 expression_references = 2 };
    MEASURE "Measure" { measure = 1 filter = 2 };
    AGGREGATE_FUNCTION "AggregateFunction" {
        function_reference = 1 args = 2 phase = 4 output_type = 5 invocation = 6 arguments = 7
        options = 8
    } refuse { sorts = 3 };
    WINDOW "ConsistentPartitionWindowRel" {
        common = 1 input = 2 window_functions = 3 partition_expressions = 4 sorts = 5
        advanced_extension = 10
    };
    WINDOW_FUNCTION "WindowRelFunction" {
        function_reference = 1 upper_bound = 4 lower_bound = 5 phase = 6 output_type = 7 args = 8
        arguments = 9 invocation = 10 options = 11 bounds_type = 12
    };
    WINDOW_CALL "WindowFunction" {
        function_reference = 1 partitions = 2 sorts = 3 upper_bound = 4 lower_bound = 5 phase = 6
        output_type = 7 args = 8 arguments = 9 invocation = 10 options = 11 bounds_type = 12
    };
    BOUND "Bound" { preceding = 1 following = 2 current_row = 3 unbounded = 4 };
    BOUND_OFFSET "Bound" { offset = 1 offset_expr = 2 };

    EXPRESSION "Expression" {
        literal = 1 selection = 2 scalar_function = 3 window_function = 5 if_then = 6
        switch_expression = 7 singular_or_list = 8 cast = 11 subquery = 12 dynamic_parameter = 14 lambda = 15
    } refuse {
        multi_or_list = 9 enum = 10 nested = 13
        lambda_invocation = 16 execution_context_variable = 17
    };
    REFERENCE "FieldReference" {
        direct_reference = 1 root_reference = 4 outer_reference = 5 lambda_parameter_reference = 6
    } refuse { masked_reference = 2 expression = 3 };
    SUBQUERY "Subquery" { scalar = 1 in_predicate = 2 set_predicate = 3 }
        refuse { set_comparison = 4 };
    SCALAR_SUBQUERY "Subquery.Scalar" { input = 1 };
    IN_SUBQUERY "Subquery.InPredicate" { needles = 1 haystack = 2 };
    SET_PREDICATE "Subquery.SetPredicate" { predicate_op = 1 tuples = 2 };
    LAMBDA "Lambda" { parameters = 1 body = 2 };
    LAMBDA_REFERENCE "LambdaParameterReference" { steps_out = 1 };
    SEGMENT "ReferenceSegment" { struct_field = 2 } refuse { map_key = 1 list_element = 3 };
    STRUCT_FIELD "StructField" { field = 1 child = 2 };
    SCALAR_FUNCTION "ScalarFunction" {
        function_reference = 1 args = 2 output_type = 3 arguments = 4 options = 5
    };
    ARGUMENT "FunctionArgument" { enum = 1 value = 3 } refuse { type = 2 };
    OPTION "FunctionOption" { name = 1 preference = 2 };
    IF_THEN "IfThen" { ifs = 1 else = 2 };
    SWITCH "SwitchExpression" { ifs = 1 else = 2 match = 3 };
    CLAUSE "IfClause" { if = 1 then = 2 };
    OR_LIST "SingularOrList" { value = 1 options = 2 };
    CAST "Cast" { type = 1 input = 2 failure_behavior = 3 };
    PARAMETER "DynamicParameter" { type = 1 parameter_reference = 2 };

    LITERAL "Literal" {
        boolean = 1 i8 = 2 i16 = 3 i32 = 5 i64 = 7 fp32 = 10 fp64 = 11 string = 12 binary = 13
        timestamp = 14 date = 16 interval_year_to_month = 19 interval_day_to_second = 20
        fixed_char = 21 var_char = 22 fixed_binary = 23 decimal = 24 timestamp_tz = 27 null = 29
        precision_timestamp = 34 precision_timestamp_tz = 35 interval_compound = 36 nullable = 50
        type_variation_reference = 51 struct = 25 map = 26 list = 30 empty_list = 31 empty_map = 32
    } refuse { time = 17 uuid = 28 user_defined = 33 precision_time = 37 };
    STRUCT_VALUE "Literal.Struct" { fields = 1 };
    LIST_VALUE "Literal.List" { values = 1 };
    MAP_VALUE "Literal.Map" { key_values = 1 };
    MAP_ENTRY "Literal.Map.KeyValue" { key = 1 value = 2 };
    VAR_CHAR_VALUE "Literal.VarChar" { value = 1 length = 2 };
    DECIMAL_VALUE "Literal.Decimal" { value = 1 precision = 2 scale = 3 };
    TIMESTAMP_VALUE "Literal.PrecisionTimestamp" { precision = 1 value = 2 };
    MONTHS "IntervalYearToMonth" { years = 1 months = 2 };
    DAYS "IntervalDayToSecond" { days = 1 seconds = 2 microseconds = 3 precision = 4 subseconds = 5 };
    MONTHS_AND_DAYS "IntervalCompound" { interval_year_to_month = 1 interval_day_to_second = 2 };

    NAMED_STRUCT "NamedStruct" { names = 1 struct = 2 };
    TYPE "Type" {
        bool = 1 i8 = 2 i16 = 3 i32 = 5 i64 = 7 fp32 = 10 fp64 = 11 string = 12 binary = 13
        timestamp = 14 date = 16 time = 17 interval_year = 19 interval_day = 20 fixed_char = 21
        varchar = 22 fixed_binary = 23 decimal = 24 struct = 25 list = 27 map = 28
        timestamp_tz = 29 user_defined = 30 uuid = 32 precision_timestamp = 33
        precision_timestamp_tz = 34 interval_compound = 35 precision_time = 36
    } refuse { user_defined_type_reference = 31 alias = 37 func = 38 unbound = 39 };
    PLAIN_TYPE "Type" { type_variation_reference = 1 nullability = 2 };
    SIZED_TYPE "Type" { length = 1 type_variation_reference = 2 nullability = 3 };
    TIMESTAMP_TYPE "Type.PrecisionTimestamp" {
        precision = 1 type_variation_reference = 2 nullability = 3
    };
    DECIMAL_TYPE "Type.Decimal" {
        scale = 1 precision = 2 type_variation_reference = 3 nullability = 4
    };
    STRUCT_TYPE "Type.Struct" { types = 1 type_variation_reference = 2 nullability = 3 };
    LIST_TYPE "Type.List" { type = 1 type_variation_reference = 2 nullability = 3 };
    MAP_TYPE "Type.Map" { key = 1 value = 2 type_variation_reference = 3 nullability = 4 };
}
