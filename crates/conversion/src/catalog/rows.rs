//! The rows of the catalog queries. Each type has the fields of the `.sql` file that it names.
//! A field called `name` is quoted and schema-qualified for use in SQL; `raw_name` is neither.

use std::collections::HashSet;

use serde::Deserialize;

use super::address::ObjectAddress;
use crate::database::Oid;

/// `environment.sql`
#[derive(Deserialize)]
pub struct Environment {
    pub extension_schema: String,
    pub caller: Oid,
    pub is_superuser: bool,
    pub is_read_committed: bool,
    pub is_generator_public: bool,
    pub schemas: Vec<String>,
    /// The names of functions that exist only outside `pg_catalog`.
    pub user_function_names: HashSet<String>,
    pub max_locks_per_transaction: usize,
    /// The number by which PostgreSQL multiplies `max_locks_per_transaction`.
    pub process_count: usize,
    /// Types whose input function may evaluate a domain's constraints.
    pub container_types: HashSet<Oid>,
    /// The access method and the input type of each default operator class.
    pub default_operator_classes: HashSet<(Oid, Oid)>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
pub enum RelationKind {
    #[serde(rename = "r")]
    Table,
    #[serde(rename = "p")]
    PartitionedTable,
    #[serde(rename = "f")]
    ForeignTable,
    #[serde(rename = "v")]
    View,
    #[serde(rename = "m")]
    MaterializedView,
    #[serde(rename = "c")]
    CompositeType,
    #[serde(rename = "S")]
    Sequence,
}

/// `relations.sql`
#[derive(Deserialize)]
pub struct Relation {
    pub oid: Oid,
    pub name: String,
    pub raw_name: String,
    pub raw_schema: String,
    pub kind: RelationKind,
    pub row_type: Oid,
    pub toast_table: Option<Oid>,
    pub owner: Oid,
    pub owner_name: String,
    /// Whether the caller has the owner's privileges, and may use the schema.
    pub is_owned: bool,
    /// Whether the owner is the caller or a superuser.
    pub is_owner_trusted: bool,
    pub can_owner_use_schema: bool,
    pub is_extension_member: bool,
    pub is_temporary: bool,
    pub is_typed: bool,
    pub is_populated: bool,
    pub partition_bound: Option<String>,
    #[serde(skip)]
    pub columns: Vec<Column>,
    #[serde(skip)]
    pub parents: Vec<Oid>,
    #[serde(skip)]
    pub children: Vec<Oid>,
}

/// `columns.sql`
#[derive(Deserialize)]
pub struct Column {
    pub relation: Oid,
    pub number: i16,
    pub name: String,
    pub raw_name: String,
    pub type_oid: Oid,
    pub type_modifier: i64,
    pub is_identity: bool,
    pub is_always_identity: bool,
    pub is_generated: bool,
    pub default_oid: Option<Oid>,
    /// The column's default expression, or else its domain's.
    pub default: Option<String>,
}

/// `domains.sql`: a domain, or an array of one.
#[derive(Deserialize)]
pub struct Domain {
    pub oid: Oid,
    pub name: String,
    pub raw_name: String,
    pub base_type: Oid,
    /// The domains whose constraints apply to a value of this type.
    pub constraining_domains: Vec<Oid>,
}

/// `dependencies.sql`
#[derive(Deserialize)]
pub struct Dependency {
    pub dependent: ObjectAddress,
    pub referenced: ObjectAddress,
    /// `pg_depend.deptype`
    pub kind: char,
}

/// `foreign_keys.sql`
#[derive(Deserialize)]
pub struct ForeignKey {
    pub oid: Oid,
    pub relation: Oid,
    pub columns: Vec<i16>,
    pub referenced_relation: Oid,
    pub referenced_columns: Vec<i16>,
}

/// `indexes.sql`
#[derive(Deserialize)]
pub struct Index {
    pub oid: Oid,
    pub relation: Oid,
    pub constraint: Option<Oid>,
    pub access_method: Oid,
    pub is_primary: bool,
    /// Whether it is a partitioned index or a partition of one.
    pub is_partitioned: bool,
    pub keys: Vec<IndexKey>,
}

#[derive(Deserialize)]
pub struct IndexKey {
    /// The column number, or 0 for an expression.
    pub number: i16,
    pub operator_class: String,
    pub is_default_class: bool,
    pub is_polymorphic_class: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
pub enum PartitionStrategy {
    #[serde(rename = "r")]
    Range,
    #[serde(rename = "l")]
    List,
    #[serde(rename = "h")]
    Hash,
}

/// `partition_keys.sql`
#[derive(Deserialize)]
pub struct PartitionKey {
    pub relation: Oid,
    pub strategy: PartitionStrategy,
    /// The number of the first key column, or 0 for an expression.
    pub first_column: i16,
    /// Every column that the key uses, in expressions too.
    pub columns: Vec<i16>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum ExpressionKind {
    Check,
    Default,
    DomainCheck,
    GeneratedColumn,
    IndexKeys,
    View,
    Other,
}

/// `expressions.sql`
#[derive(Deserialize)]
pub struct Expression {
    pub object: ObjectAddress,
    pub kind: ExpressionKind,
    /// The relation whose columns the expression uses, or the domain that it constrains.
    pub subject: Oid,
    /// The text of a `pg_node_tree`.
    pub tree: String,
}

/// `routines.sql`
#[derive(Deserialize)]
pub struct Routine {
    pub oid: Oid,
    pub name: String,
    pub raw_name: String,
    pub raw_schema: String,
    pub language: String,
    /// Whether it sets `search_path`, or has a body that was parsed at its creation.
    pub has_own_search_path: bool,
    pub source: String,
    pub is_security_definer: bool,
    pub is_owned: bool,
    pub is_extension_member: bool,
    pub result_type: Oid,
    pub arguments: Vec<RoutineArgument>,
}

#[derive(Deserialize)]
pub struct RoutineArgument {
    pub raw_name: String,
    pub type_oid: Oid,
    pub is_input: bool,
    pub is_output: bool,
}

/// `triggers.sql`
#[derive(Deserialize)]
pub struct Trigger {
    pub object: ObjectAddress,
    pub relation: Oid,
    pub routine: Oid,
    /// The arguments, separated by spaces.
    pub arguments: String,
}

/// `publications.sql`
#[derive(Deserialize)]
pub struct Publication {
    pub name: String,
    pub has_all_tables: bool,
    pub raw_schemas: Vec<String>,
    pub relations: Vec<Oid>,
}
