//! The parts of the settings API that pgrx leaves unsafe.

use std::ffi::{CStr, CString, c_char};

use pgrx::{GucContext, GucFlags, GucRegistry, GucSetting, pg_sys};
use snowflake_core::config::ConfigEntry;

pub type StringGuc = GucSetting<Option<CString>>;

/// Defines a setting whose value neither SHOW nor `pg_settings` reveals, even to a superuser.
pub fn define_secret_guc(
    name: &'static CStr,
    description: &'static CStr,
    variable: &'static StringGuc,
    context: GucContext,
) {
    extern "C-unwind" fn show_hidden() -> *const c_char {
        c"(hidden)".as_ptr()
    }
    let flags = GucFlags::SUPERUSER_ONLY | GucFlags::NO_SHOW_ALL;
    // SAFETY: the hook cannot fail, and returns a static string.
    unsafe {
        GucRegistry::define_string_guc_with_hooks(
            name,
            description,
            c"",
            variable,
            context,
            flags,
            None,
            None,
            Some(show_hidden),
        );
    }
}

/// Makes PostgreSQL report a misspelled setting with this prefix.
pub fn reserve_guc_prefix(prefix: &CStr) {
    // SAFETY: the string ends in NUL, and PostgreSQL copies it.
    unsafe { pg_sys::MarkGUCPrefixReserved(prefix.as_ptr()) }
}

/// The value of a setting that no loaded library has defined.
pub struct Placeholder {
    pub entry: ConfigEntry,
    pub source: ValueSource,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ValueSource {
    CommandLine,
    File,
    /// SET, a connection option, or a setting of the role or the database.
    Session,
}

pub fn list_placeholders(is_selected: fn(&str) -> bool) -> Vec<Placeholder> {
    let mut placeholders = Vec::new();
    // SAFETY: the array has `count` valid pointers, and nothing defines a setting during the loop.
    // A placeholder is a string setting, whose name is not NULL.
    unsafe {
        #[cfg(feature = "pg15")]
        let (variables, count) = (pg_sys::get_guc_variables(), pg_sys::GetNumConfigOptions());
        #[cfg(not(feature = "pg15"))]
        let (variables, count) = {
            let mut count = 0;
            (pg_sys::get_guc_variables(&mut count), count)
        };
        for pointer in std::slice::from_raw_parts(variables, count as usize) {
            let variable = &**pointer;
            let name = copy_c_string(variable.name);
            if variable.flags as u32 & pg_sys::GUC_CUSTOM_PLACEHOLDER != 0 && is_selected(&name) {
                let value = copy_c_string(pg_sys::GetConfigOption(variable.name, true, false));
                let source = match variable.source {
                    // A reload has removed the entry.
                    pg_sys::GucSource::PGC_S_DEFAULT => continue,
                    pg_sys::GucSource::PGC_S_FILE => ValueSource::File,
                    pg_sys::GucSource::PGC_S_ARGV => ValueSource::CommandLine,
                    _ => ValueSource::Session,
                };
                let entry = ConfigEntry { name, value };
                placeholders.push(Placeholder { entry, source });
            }
        }
    }
    placeholders
}

/// Whether the value has the type, the unit and the range of the setting. Changes nothing.
pub fn is_value_accepted(name: &CStr, value: &str) -> bool {
    set_file_value(name, value, pg_sys::GucContext::PGC_POSTMASTER, false)
}

/// Sets the value in this process, as a reload does.
pub fn apply_file_value(name: &CStr, value: &str) {
    set_file_value(name, value, pg_sys::GucContext::PGC_SIGHUP, true);
}

/// The value of a setting or a placeholder in this process. `None` if neither exists.
pub fn read_setting_text(name: &CStr) -> Option<String> {
    // SAFETY: the name ends in NUL, and so does a result that is not NULL.
    unsafe {
        let value = pg_sys::GetConfigOption(name.as_ptr(), true, false);
        (!value.is_null()).then(|| copy_c_string(value))
    }
}

fn set_file_value(
    name: &CStr,
    value: &str,
    context: pg_sys::GucContext::Type,
    changes_value: bool,
) -> bool {
    let value = CString::new(value).expect("the value comes from a C string");
    // SAFETY: the strings end in NUL. Below the level ERROR, a rejection is the result 0.
    let result = unsafe {
        pg_sys::set_config_option(
            name.as_ptr(),
            value.as_ptr(),
            context,
            pg_sys::GucSource::PGC_S_FILE,
            pg_sys::GucAction::GUC_ACTION_SET,
            changes_value,
            pg_sys::DEBUG5 as i32,
            false,
        )
    };
    result != 0
}

/// NULL becomes the empty string.
///
/// # Safety
///
/// `pointer` is NULL or points to a string that ends in NUL.
pub(super) unsafe fn copy_c_string(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller guarantees it.
    unsafe { CStr::from_ptr(pointer) }
        .to_string_lossy()
        .into_owned()
}
