//! What a coordinate system means, whichever way it was spelled.

use crate::horizontal::{Horizontal, Kind};
use crate::proj_string::ProjString;
use crate::registry::{self, WEB_MERCATOR};
use crate::units::Unit;
use crate::vertical::Vertical;
use crate::wkt::{self, quoted};

/// Codes that Web Mercator had before EPSG settled on one.
const WEB_MERCATOR_ALIASES: [u32; 4] = [3785, 102100, 102113, 900913];

#[derive(Clone, Debug, Default)]
pub struct Definition {
    pub horizontal: Horizontal,
    pub vertical: Vertical,
}

impl Definition {
    /// A code that the registry lacks is still a system, equal to itself and to no other.
    pub fn from_epsg(code: u16) -> Self {
        let code = if WEB_MERCATOR_ALIASES.contains(&code.into()) { WEB_MERCATOR } else { code };
        registry::system(code).unwrap_or_else(|| {
            let horizontal =
                Horizontal { code: Some(code), spelling: format!("EPSG:{code}"), ..Horizontal::default() };
            Self { horizontal, ..Self::default() }
        })
    }

    /// `None` if `text` is neither a code, well-known text nor a PROJ string.
    pub fn from_text(text: &str) -> Option<Self> {
        let text =
            text.trim_matches(|letter: char| letter.is_whitespace() || ['\0', '\u{feff}'].contains(&letter));
        if text.contains('[') {
            return wkt::read(text.trim_start_matches("ESRI PE String =").trim_start_matches("ESRI::"));
        }
        ProjString::parse(text).map_or_else(|| Self::from_codes(text), |parsed| parsed.definition())
    }

    /// A system that is known by nothing but its `text`.
    pub fn from_name(text: &str) -> Self {
        let name = if text.contains('[') { text.split('"').nth(1) } else { text.lines().next() };
        // Text in one of the usual forms names a real system, though not one that we can read.
        let is_formal = text.contains(['[', ':', '=']);
        let kind = if is_formal { Kind::Unknown } else { Kind::Local };
        let name = name.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
        Self {
            horizontal: Horizontal { name, kind, spelling: text.trim().into(), ..Horizontal::default() },
            ..Self::default()
        }
    }

    /// From `EPSG:32633`, `EPSG:32633+5773`, a bare number, or OGC's URN or URL of a code.
    fn from_codes(text: &str) -> Option<Self> {
        let text = text.to_ascii_uppercase().replace(' ', "");
        let text =
            text.trim_start_matches("+INIT=").trim_end_matches("+TYPE=CRS").trim_end_matches("+NO_DEFS");
        if text == "WGS84" || text.ends_with("CRS84") {
            return Some(Self::from_epsg(4326));
        }
        let code = |text: &str| -> Option<u16> {
            let (authority, number) = text.rsplit_once([':', '/']).unwrap_or(("EPSG", text));
            let number: u32 = number.parse().ok()?;
            if WEB_MERCATOR_ALIASES.contains(&number) {
                return Some(WEB_MERCATOR);
            }
            number
                .try_into()
                .ok()
                .filter(|code| authority.contains("EPSG") && (1..registry::USER_DEFINED).contains(code))
        };
        let Some((horizontal, vertical)) = text.split_once('+') else {
            return code(text).map(Self::from_epsg);
        };
        Some(Self { vertical: Vertical::from_epsg(code(vertical)?), ..Self::from_epsg(code(horizontal)?) })
    }

    /// The unit of z. Where none is stated it is that of x and y, or the metre beside degrees.
    pub fn height_unit(&self) -> Option<Unit> {
        match self.horizontal.kind {
            Kind::Geocentric => self.horizontal.unit,
            Kind::Geographic => self.vertical.unit.or(Some(Unit::METRE)),
            _ => self.vertical.unit.or(self.horizontal.unit),
        }
    }

    /// The unit of z, if it is not the one that goes without saying.
    fn unusual_height_unit(&self) -> Option<Unit> {
        let usual =
            if self.horizontal.kind == Kind::Geographic { Some(Unit::METRE) } else { self.horizontal.unit };
        self.vertical.unit.filter(|&unit| Some(unit) != usual)
    }

    /// The metres upwards in one unit of z.
    pub fn metres_up(&self) -> Option<f64> {
        self.height_unit().map(|unit| if self.vertical.is_depth { -unit.size() } else { unit.size() })
    }

    pub fn same_as(&self, other: &Self) -> bool {
        self.horizontal.same_as(&other.horizontal)
            && self.height_unit().zip(other.height_unit()).is_none_or(|(ours, theirs)| ours == theirs)
            && self.vertical.is_depth == other.vertical.is_depth
            && !self.vertical.datum_differs(&other.vertical)
    }

    pub fn horizontal_name(&self) -> Option<String> {
        let name = || Some(self.horizontal.name.as_ref()?.replace(char::is_control, " "));
        registry::identify(&self.horizontal).map(|code| format!("EPSG:{code}")).or_else(name)
    }

    pub fn name(&self) -> Option<String> {
        let horizontal = self.horizontal_name();
        let vertical =
            self.vertical.epsg().map(|code| format!("EPSG:{code}")).or_else(|| self.vertical.label());
        let Some(horizontal) = horizontal else { return vertical };
        let vertical =
            vertical.filter(|_| !self.horizontal.code.is_some_and(registry::has_ellipsoidal_heights));
        let unit = self
            .unusual_height_unit()
            .map(|unit| format!(", with heights in {}", unit.symbol().unwrap_or("another unit")));
        Some(match (self.vertical.epsg(), vertical) {
            (Some(code), _) if horizontal.starts_with("EPSG:") => format!("{horizontal}+{code}"),
            (_, Some(vertical)) => format!(
                "{horizontal} + {}{}",
                vertical.replace(char::is_control, " "),
                unit.unwrap_or_default()
            ),
            (_, None) => horizontal + &unit.unwrap_or_default(),
        })
    }

    /// With the registry's text where it is one of EPSG's systems. `None` if only a code or a name is known.
    pub fn to_wkt(&self) -> Option<String> {
        let registered = registry::identify(&self.horizontal).and_then(registry::system);
        let system = registered.as_ref().map_or(&self.horizontal, |entry| &entry.horizontal).wkt.as_ref()?;
        let says_nothing = self.vertical.label().is_none()
            && self.unusual_height_unit().is_none()
            && !self.vertical.is_depth;
        let has_heights = system.epsg().is_some_and(registry::has_ellipsoidal_heights);
        if says_nothing
            || has_heights && self.unusual_height_unit().is_none()
            || self.horizontal.kind == Kind::Geocentric
        {
            return Some(system.to_string());
        }
        let name = format!("{} + {}", system.name(), self.vertical.label().unwrap_or("unknown".into()));
        let vertical = self.vertical.to_wkt(self.height_unit().unwrap_or(Unit::METRE));
        Some(format!("COMPD_CS[{},{system},{vertical}]", quoted(&name)))
    }
}
