//! Results of set-returning functions. Columns are matched with the SQL declaration by name, so the
//! library also serves a database whose extension is not updated yet and declares fewer columns.

use pgrx::pg_sys::{self, Datum, Oid};
use pgrx::{IntoDatum, PgTupleDesc};

use super::fmgr::{FunctionCall, ResultType, SqlResult};

#[derive(Default)]
pub struct ResultRow(Vec<ResultColumn>);

struct ResultColumn {
    name: &'static str,
    type_oid: Oid,
    value: Option<Datum>,
}

impl ResultRow {
    pub fn add_column<T: IntoDatum>(mut self, name: &'static str, value: T) -> Self {
        self.0.push(ResultColumn {
            name,
            type_oid: T::type_oid(),
            value: value.into_datum(),
        });
        self
    }

    fn get_value(&self, attribute: &pg_sys::FormData_pg_attribute) -> Option<Datum> {
        let name = attribute.name();
        match self.0.iter().find(|column| column.name == name) {
            Some(column) if column.type_oid == attribute.atttypid => column.value,
            _ => panic!("the result has no column \"{name}\" of the declared type"),
        }
    }
}

// SAFETY: in materialize mode PostgreSQL reads the tuple store, and ignores the returned datum.
unsafe impl SqlResult for Vec<ResultRow> {
    const TYPE: ResultType = ResultType::Set;

    fn into_result_datum(self, call: &FunctionCall) -> Datum {
        // SAFETY: InitMaterializedSRF raises an error unless `resultinfo` is a ReturnSetInfo, and
        // fills in its descriptor and tuple store. `get_value` checks the type of each column.
        unsafe {
            pg_sys::InitMaterializedSRF(call.as_ptr(), 0);
            let result_info = &*(*call.as_ptr()).resultinfo.cast::<pg_sys::ReturnSetInfo>();
            let descriptor = PgTupleDesc::from_pg_unchecked(result_info.setDesc);
            for row in self {
                let (mut values, mut nulls): (Vec<Datum>, Vec<bool>) = descriptor
                    .iter()
                    .map(|attribute| row.get_value(&attribute))
                    .map(|value| (value.unwrap_or(Datum::null()), value.is_none()))
                    .unzip();
                pg_sys::tuplestore_putvalues(
                    result_info.setResult,
                    result_info.setDesc,
                    values.as_mut_ptr(),
                    nulls.as_mut_ptr(),
                );
            }
        }
        Datum::null()
    }
}
