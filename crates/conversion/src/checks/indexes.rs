//! Checks that each index has an operator class for the new type of its keys.

use crate::Analysis;
use crate::catalog::{IndexKey, ObjectAddress, types};
use crate::database::Oid;
use crate::findings::{FindingList, Severity};

pub fn check_operator_classes(analysis: &Analysis, findings: &mut FindingList) {
    for index in analysis.catalog.indexes.values() {
        let expression_types = analysis.expressions.index_expression_types.get(&index.oid);
        let mut expression_types = expression_types.into_iter().flatten();
        for key in &index.keys {
            let new_type = match key.number {
                0 => expression_types.next().copied().flatten(),
                number => analysis
                    .id_columns
                    .get_new_type(ObjectAddress::from_column(index.relation, number)),
            };
            if new_type
                .is_some_and(|new_type| !accepts_type(analysis, index.access_method, key, new_type))
            {
                findings.add(
                    Severity::Blocker,
                    ObjectAddress::from_relation(index.oid),
                    format!(
                        "Its operator class {} does not accept bigint.",
                        key.operator_class
                    ),
                    "Drop the index, and create it with an operator class for bigint afterwards.",
                );
            }
        }
    }
}

/// An index definition omits a default operator class, so the new type's default replaces it.
fn accepts_type(analysis: &Analysis, access_method: Oid, key: &IndexKey, new_type: Oid) -> bool {
    let defaults = &analysis.catalog.environment.default_operator_classes;
    let has_default = defaults.contains(&(access_method, new_type))
        || (types::is_integer_array(new_type)
            && defaults.contains(&(access_method, types::ANY_ARRAY)));
    key.is_polymorphic_class || (key.is_default_class && has_default)
}
