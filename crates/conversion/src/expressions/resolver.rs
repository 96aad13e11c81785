//! Asks PostgreSQL's parser which function, operator or cast applies to changed argument types.

use std::collections::HashMap;
use std::rc::Rc;

use serde::Deserialize;

use crate::database::{Database, Oid, parse_json};

#[derive(Deserialize)]
pub struct Callable {
    /// `schema.function` or `OPERATOR(schema.operator)`.
    pub name: String,
    /// The unqualified name if it is in `pg_catalog`, and otherwise empty.
    pub builtin_name: String,
    pub has_narrow_parameter: bool,
}

/// Caches every answer, so the number of queries does not grow with the number of expressions.
pub struct Resolver<'a> {
    database: &'a dyn Database,
    callables: HashMap<(&'static str, Oid), Rc<Callable>>,
    type_names: HashMap<Oid, String>,
    result_types: HashMap<String, Result<Oid, String>>,
}

impl<'a> Resolver<'a> {
    pub fn new(database: &'a dyn Database) -> Self {
        Self {
            database,
            callables: HashMap::new(),
            type_names: HashMap::new(),
            result_types: HashMap::new(),
        }
    }

    pub fn get_function(&mut self, oid: Oid) -> Rc<Callable> {
        self.get_callable(
            "SELECT oid, format('%s.%I', pronamespace::regnamespace, proname), pronamespace, proname,
                    proargtypes::oid[] FROM pg_proc",
            oid,
        )
    }

    pub fn get_operator(&mut self, oid: Oid) -> Rc<Callable> {
        self.get_callable(
            "SELECT oid, format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname), oprnamespace,
                    oprname, ARRAY[oprleft, oprright] FROM pg_operator",
            oid,
        )
    }

    fn get_callable(&mut self, source: &'static str, oid: Oid) -> Rc<Callable> {
        let callable = self.callables.entry((source, oid)).or_insert_with(|| {
            Rc::new(self.database.read_value(&format!(
                "SELECT json_build_object(
                     'name', name,
                     'builtin_name', CASE WHEN schema = 'pg_catalog'::regnamespace THEN raw_name ELSE '' END,
                     'has_narrow_parameter', types && '{{int2,int4,int2[],int4[]}}'::regtype[]::oid[])
                 FROM ({source}) callable(oid, name, schema, raw_name, types) WHERE oid = {oid}"
            )))
        });
        Rc::clone(callable)
    }

    pub fn get_type_name(&mut self, type_oid: Oid) -> String {
        let query = || {
            self.database
                .read_value(&format!("SELECT to_json(format_type({type_oid}, -1))"))
        };
        self.type_names
            .entry(type_oid)
            .or_insert_with(query)
            .clone()
    }

    pub fn format_null(&mut self, type_oid: Oid) -> String {
        format!("NULL::{}", self.get_type_name(type_oid))
    }

    /// Returns the type of `expression`, or PostgreSQL's error message. Nothing is evaluated: the
    /// planner removes the `CASE` arm before it simplifies the subquery.
    pub fn resolve_type(&mut self, expression: String) -> Result<Oid, String> {
        let result = self.result_types.entry(expression).or_insert_with_key(|expression| {
            let json = self.database.try_query(&format!(
                "SELECT to_json(pg_typeof(CASE WHEN false THEN (SELECT {expression}) END)::oid::bigint)"
            ))?;
            Ok(parse_json(&json))
        });
        result.clone()
    }
}
