//! AMDGPU target ids, such as `gfx90a:sramecc+:xnack-`.

use std::fmt;

/// The number that ELF flags give the first of [`PROCESSORS`].
const FIRST_PROCESSOR: usize = 0x20;
/// All that clang 23 knows, and two that it has dropped. An empty name is an unused number.
#[rustfmt::skip]
const PROCESSORS: &[&str] = &[
    "gfx600", "gfx601", "gfx700", "gfx701",
    "gfx702", "gfx703", "gfx704", "",
    "gfx801", "gfx802", "gfx803", "gfx810",
    "gfx900", "gfx902", "gfx904", "gfx906",
    "gfx908", "gfx909", "gfx90c", "gfx1010",
    "gfx1011", "gfx1012", "gfx1030", "gfx1031",
    "gfx1032", "gfx1033", "gfx602", "gfx705",
    "gfx805", "gfx1035", "gfx1034", "gfx90a",
    "gfx940", "gfx1100", "gfx1013", "gfx1150",
    "gfx1103", "gfx1036", "gfx1101", "gfx1102",
    "gfx1200", "gfx1250", "gfx1151", "gfx941",
    "gfx942", "", "gfx1201", "gfx950",
    "gfx1310", "gfx9-generic", "gfx10-1-generic", "gfx10-3-generic",
    "gfx11-generic", "gfx1152", "", "gfx1154",
    "gfx1153", "gfx12-generic", "gfx1251", "gfx12-5-generic",
    "gfx1172", "gfx1170", "gfx1171", "gfx9-4-generic",
    "", "", "gfx11-7-generic", "gfx13-generic",
];

/// A processor and its two switchable features. `None` means "either" in an image, and
/// "does not apply" on a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Empty for an image whose processor is newer than this code, and is not named in its metadata.
    pub processor: String,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl Target {
    /// Reads an id, with or without the triple that ISA names and metadata put before it.
    pub fn parse(name: &str) -> Self {
        // A triple has four fields, and a generic processor has hyphens of its own.
        let id = match name.starts_with("gfx") {
            true => name,
            false => name.splitn(5, '-').last().unwrap_or(name),
        };
        let setting = |feature: &str| {
            let mut features = id.split(':');
            features.find_map(|f| f.strip_prefix(feature).map(|sign| sign == "+"))
        };
        Self {
            processor: id.split(':').next().unwrap_or_default().to_owned(),
            sramecc: setting("sramecc"),
            xnack: setting("xnack"),
        }
    }

    /// The target in a code object's ELF flags, which is what the driver goes by. `named` is the id
    /// in its metadata, and counts only for a processor that is newer than this code.
    pub(super) fn from_flags(flags: u32, version: u8, named: Option<&str>) -> Self {
        let known = (flags as usize & 0xff).checked_sub(FIRST_PROCESSOR);
        let known = known.and_then(|index| PROCESSORS.get(index));
        let processor = match known.filter(|name| !name.is_empty()) {
            Some(&name) => name.to_owned(),
            None => named.map_or_else(String::new, |id| Self::parse(id).processor),
        };
        // Version 3 has one bit for each feature. Later ones have a second, for "it matters".
        let setting = |version_3_bit: u32, shift: u32| match version {
            ..=3 => (flags >> version_3_bit & 1 != 0).then_some(true),
            _ => (flags >> shift & 2 != 0).then_some(flags >> shift & 1 != 0),
        };
        Self {
            processor,
            sramecc: setting(9, 10),
            xnack: setting(8, 8),
        }
    }

    /// Whether it is from gfx12 on, where a wave can have more private memory than before.
    pub fn has_large_scratch(&self) -> bool {
        let family = self.processor.trim_start_matches("gfx");
        self.processor.is_empty() || (family.starts_with('1') && family >= "12")
    }

    /// Whether code built for this target runs on a device with the given one. If both processors
    /// are newer than this code, the driver decides.
    pub fn runs_on(&self, device: &Target) -> bool {
        let fits = |wanted: Option<bool>, actual| wanted.is_none() || wanted == actual;
        let are_both_new = self.processor.is_empty() && !PROCESSORS.contains(&&*device.processor);
        (self.processor == device.processor || are_both_new)
            && fits(self.sramecc, device.sramecc)
            && fits(self.xnack, device.xnack)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.processor {
            "" => formatter.write_str("an unknown processor")?,
            processor => write!(formatter, "{}", processor.escape_debug())?,
        }
        for (feature, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(formatter, ":{feature}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn an_unset_feature_fits_both_settings_and_a_set_one_only_its_own() {
        let device = Target::parse("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-");
        for (image, fits) in [
            ("gfx90a", true),
            ("gfx90a:xnack-", true),
            ("gfx90a:sramecc+:xnack-", true),
            ("gfx90a:xnack+", false),
            ("gfx90a:sramecc-", false),
            ("gfx906", false),
        ] {
            assert_eq!(Target::parse(image).runs_on(&device), fits, "{image}");
        }
    }

    #[test]
    fn any_triple_is_dropped_and_a_generic_processor_keeps_its_hyphens() {
        for triple in [
            "",
            "amdgcn-amd-amdhsa--",
            "amdgcn-amd-amdhsa-unknown-",
            "amdgpu9.4-amd-amdhsa-llvm-",
        ] {
            let target = Target::parse(&format!("{triple}gfx9-4-generic:xnack+"));
            assert_eq!(target.to_string(), "gfx9-4-generic:xnack+");
        }
    }

    #[test]
    fn flags_win_over_metadata_unless_their_processor_is_unknown() {
        let read = |flags, version, named| Target::from_flags(flags, version, named).to_string();
        assert_eq!(read(0x53f, 5, Some("gfx906:xnack+")), "gfx90a");
        assert_eq!(read(0xe4c, 4, None), "gfx942:sramecc+:xnack-");
        assert_eq!(read(0x12f, 3, None), "gfx906:xnack+");
        assert_eq!(read(0x7f, 6, Some("a-b-c--gfx1999")), "gfx1999");
    }

    #[test]
    fn a_nameless_processor_is_left_to_the_driver_of_an_unknown_gpu() {
        let image = Target::from_flags(0x7f, 6, None);
        assert!(image.runs_on(&Target::parse("gfx1999")));
        assert!(!image.runs_on(&Target::parse("gfx90a")));
    }
}
