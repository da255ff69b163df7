//! AMDGPU target ids, such as `gfx90a:sramecc+:xnack-`.

use std::fmt;

/// A processor and its two switchable features. `None` means "either" in an image, and
/// "does not apply" on a device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub processor: String,
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

impl Target {
    /// Reads an id, with or without the triple that ISA names and metadata put before it.
    pub fn parse(name: &str) -> Self {
        let id = name.split_once("--").map_or(name, |(_triple, id)| id);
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

    /// Whether code built for this target runs on a device with the given one.
    pub fn runs_on(&self, device: &Target) -> bool {
        let fits = |wanted: Option<bool>, actual| wanted.is_none() || wanted == actual;
        self.processor == device.processor
            && fits(self.sramecc, device.sramecc)
            && fits(self.xnack, device.xnack)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.processor.escape_debug())?;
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
    fn a_generic_processor_keeps_its_hyphens() {
        let target = Target::parse("amdgcn-amd-amdhsa--gfx9-4-generic:xnack+");
        assert_eq!(target.to_string(), "gfx9-4-generic:xnack+");
    }
}
