//! Reports application code that the database cannot show, by its framework's migrations table.

use crate::Analysis;
use crate::catalog::Relation;
use crate::findings::{FindingList, Severity};

struct Framework {
    /// The names of the tables in which it records migrations.
    tables: &'static [&'static str],
    /// The column that identifies its table if that has the generic name `migrations`.
    column: &'static str,
    /// The severity if a key is not `bigint` yet, so that the models declare it as 32 bits.
    narrow_key_severity: Severity,
    reason: &'static str,
    fix: &'static str,
}

const FRAMEWORKS: [Framework; 6] = [
    Framework {
        tables: &["django_migrations"],
        column: "",
        narrow_key_severity: Severity::Error,
        reason: "Django manages this database. With a 32-bit AutoField, filter(pk=...) silently \
                 matches no row for a new ID, so update() and delete() change nothing.",
        fix: "Change each converted model to BigAutoField and migrate. Exclude the tables of \
              applications that you cannot change.",
    },
    Framework {
        tables: &["typeorm_metadata", "migrations"],
        column: "timestamp",
        narrow_key_severity: Severity::Warning,
        reason: "TypeORM manages this database. synchronize() and generated migrations drop the new \
                 default, and a JavaScript number rounds an ID.",
        fix: "Turn synchronize off, and declare each key as a bigint column with the default \
              snowflake_next() and a string property.",
    },
    Framework {
        tables: &[
            "_prisma_migrations",
            "SequelizeMeta",
            "knex_migrations",
            "knex_migrations_lock",
            "__drizzle_migrations",
        ],
        column: "",
        narrow_key_severity: Severity::Warning,
        reason: "A JavaScript framework manages this database. Its models declare the old types and \
                 defaults, and a JavaScript number rounds an ID.",
        fix: "Declare the keys and their references as bigint, and handle them as BigInt or strings.",
    },
    Framework {
        tables: &["ar_internal_metadata"],
        column: "",
        narrow_key_severity: Severity::Warning,
        reason: "Rails manages this database. Running processes keep the old column types, and \
                 to_json writes an ID as a number, which JavaScript rounds.",
        fix: "Restart the application, dump the schema again, and serialize IDs as strings.",
    },
    Framework {
        tables: &[
            "flyway_schema_history",
            "databasechangelog",
            "__EFMigrationsHistory",
            "alembic_version",
        ],
        column: "",
        narrow_key_severity: Severity::Warning,
        reason: "A migration tool manages this database. The application's models may declare 32-bit \
                 keys, or name the sequences.",
        fix: "Declare the keys and their references as 64-bit integers that the database generates.",
    },
    Framework {
        tables: &["migrations"],
        column: "batch",
        narrow_key_severity: Severity::Warning,
        reason: "Laravel manages this database. toJson() writes an ID as a number, which JavaScript rounds.",
        fix: "Cast the keys and their references to strings in the models.",
    },
];

fn find_framework(table: &Relation) -> Option<&'static Framework> {
    FRAMEWORKS.iter().find(|framework| {
        framework.tables.contains(&table.raw_name.as_str())
            && (table.raw_name != "migrations" || table.find_column(framework.column).is_some())
    })
}

/// The framework, not the application, declares the key of such a table, so it is not converted.
pub fn is_migrations_table(table: &Relation) -> bool {
    find_framework(table).is_some()
}

pub fn check_frameworks(analysis: &Analysis, findings: &mut FindingList) {
    let catalog = analysis.catalog;
    if analysis.iter_unconverted_keys().next().is_none() {
        return;
    }
    let has_narrow_key = analysis
        .iter_unconverted_keys()
        .any(|key| catalog.is_narrow(key.column.type_oid));
    for table in catalog
        .relations
        .values()
        .filter(|relation| relation.is_table())
    {
        if let Some(framework) = find_framework(table) {
            let severity = if has_narrow_key {
                framework.narrow_key_severity
            } else {
                Severity::Warning
            };
            findings.add(
                severity,
                table.get_address(),
                framework.reason,
                framework.fix,
            );
        }
    }
}
