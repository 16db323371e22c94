use crate::{CoordinateSystem, Reprojection, Unit};

const WGS_84_ESRI: &str = r#"GEOGCS["GCS_WGS_1984",DATUM["D_WGS_1984",SPHEROID["WGS_1984",6378137.0,298.257223563]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]"#;
const NAD_83_ESRI: &str = r#"GEOGCS["GCS_North_American_1983",DATUM["D_North_American_1983",SPHEROID["GRS_1980",6378137.0,298.257222101]],PRIMEM["Greenwich",0.0],UNIT["Degree",0.0174532925199433]]"#;
const UTM_33_WKT_2: &str = r#"PROJCRS["A zone",BASEGEOGCRS["WGS 84",ENSEMBLE["World Geodetic System 1984 ensemble",MEMBER["G730"],
    ELLIPSOID["WGS 84",6378137,298.257223563,LENGTHUNIT["metre",1]]],PRIMEM["Greenwich",0,ANGLEUNIT["degree",0.0174532925199433]]],
    CONVERSION["33",METHOD["Transverse Mercator",ID["EPSG",9807]],
    PARAMETER["Longitude of natural origin",15,ANGLEUNIT["degree",0.0174532925199433]],
    PARAMETER["Scale factor at natural origin",0.9996,SCALEUNIT["unity",1]],PARAMETER["False easting",500000,LENGTHUNIT["metre",1]]],
    CS[Cartesian,2],AXIS["(E)",east,LENGTHUNIT["metre",1]],AXIS["(N)",north,LENGTHUNIT["metre",1]]]"#;

fn text(text: &str) -> CoordinateSystem {
    CoordinateSystem::Text(text.into())
}

fn esri(base: &str, method: &str, parameters: &[(&str, f64)], unit: f64) -> String {
    let parameters: String =
        parameters.iter().map(|(name, value)| format!("PARAMETER[\"{name}\",{value}],")).collect();
    format!("PROJCS[\"Own\",{base},PROJECTION[\"{method}\"],{parameters}UNIT[\"Unit\",{unit}]]")
}

fn esri_utm(base: &str, meridian: f64) -> String {
    let parameters = [("False_Easting", 5e5), ("Central_Meridian", meridian), ("Scale_Factor", 0.9996)];
    esri(base, "Transverse_Mercator", &parameters, 1.0)
}

/// New York's Long Island zone, with its parallels in the other order than EPSG's.
fn esri_long_island(foot: f64) -> String {
    let parameters = [
        ("False_Easting", 984250.0),
        ("Central_Meridian", -74.0),
        ("Standard_Parallel_1", 40.66666666666666),
        ("Standard_Parallel_2", 41.03333333333333),
        ("Latitude_Of_Origin", 40.16666666666666),
    ];
    esri(NAD_83_ESRI, "Lambert_Conformal_Conic", &parameters, foot)
}

fn keys(codes: &[(u16, u16)], numbers: &[(u16, f64)], citation: &str) -> CoordinateSystem {
    let mut directory = vec![1, 1, 0, 0];
    directory.extend(codes.iter().flat_map(|&(key, code)| [key, 0, 1, code]));
    directory.extend(numbers.iter().zip(0..).flat_map(|(&(key, _), place)| [key, 34736, 1, place]));
    directory.extend([3073, 34737, citation.len() as u16, 0]);
    let doubles = numbers.iter().map(|&(_, number)| number).collect();
    CoordinateSystem::GeoKeys { directory, doubles, text: citation.into() }
}

/// Each group is one system, with its name.
fn spellings() -> Vec<(&'static str, Vec<CoordinateSystem>)> {
    let in_citation =
        |wkt: &str| keys(&[(1024, 32767), (2048, 4326)], &[], &format!("ESRI PE String = {wkt}|"));
    let web = esri(WGS_84_ESRI, "Mercator_Auxiliary_Sphere", &[("Auxiliary_Sphere_Type", 0.0)], 1.0);
    let own = [(1024, 1), (2048, 4326), (3072, 32767)];
    let utm = vec![
        text("epsg:32633"),
        text("urn:ogc:def:crs:EPSG::32633"),
        text("+init=epsg:32633"),
        text("+proj=utm +zone=33 +datum=WGS84 +units=m +no_defs"),
        text("+proj=tmerc +lon_0=15 +k=0.9996 +x_0=500000 +datum=WGS84"),
        text(UTM_33_WKT_2),
        text(&esri_utm(WGS_84_ESRI, 15.0)),
        // The definition counts, and not a code that contradicts it.
        text(
            &esri_utm(WGS_84_ESRI, 15.0)
                .replace("UNIT[\"Unit\",1]", "UNIT[\"m\",1],AUTHORITY[\"EPSG\",\"32634\"]"),
        ),
        keys(&[(1024, 1), (3072, 32633)], &[], ""),
        keys(&[&own[..], &[(3074, 16033)]].concat(), &[], ""),
        keys(&[&own[..], &[(3075, 1)]].concat(), &[(3080, 15.0), (3092, 0.9996), (3082, 5e5)], ""),
        in_citation(&esri_utm(WGS_84_ESRI, 15.0)),
    ];
    let sphere = "+proj=merc +a=6378137 +b=6378137 +lat_ts=0 +lon_0=0 +k=1 +nadgrids=@null +wktext";
    let with_navd =
        esri_long_island(0.3048006096012192) + r#",VERTCS["NAVD_1988",VDATUM["NAVD"],UNIT["Meter",1.0]]"#;
    vec![
        ("EPSG:32633", utm),
        ("EPSG:32634", vec![text("32634"), text(&esri_utm(WGS_84_ESRI, 21.0))]),
        ("EPSG:32733", vec![text("+proj=utm +zone=33 +south +datum=WGS84")]),
        ("EPSG:25833", vec![text("EPSG:25833")]),
        ("EPSG:26918", vec![text("EPSG:26918"), text(&esri_utm(NAD_83_ESRI, -75.0))]),
        ("EPSG:6347", vec![text("EPSG:6347")]),
        (
            "EPSG:3857",
            vec![
                text("ESRI:102100"),
                text("EPSG:900913"),
                text(sphere),
                text(&esri(WGS_84_ESRI, "Mercator", &[], 1.0).replace("Own", "WGS_84_Pseudo_Mercator")),
                text(&web),
                in_citation(&web),
            ],
        ),
        ("EPSG:3395", vec![text("+proj=merc +datum=WGS84")]),
        ("EPSG:4326", vec![text("OGC:CRS84"), text(WGS_84_ESRI), keys(&[(1024, 2), (2050, 6326)], &[], "")]),
        ("EPSG:4269", vec![text(NAD_83_ESRI), text("+proj=longlat +datum=NAD83")]),
        (
            "EPSG:2263",
            vec![text(&esri_long_island(0.3048006)), keys(&[(3072, 32118), (3076, 9003)], &[], "")],
        ),
        ("Own", vec![text(&esri_long_island(0.3048))]),
        ("EPSG:32118", vec![text("EPSG:32118")]),
        (
            "EPSG:2263+5703",
            vec![text("EPSG:2263+5703"), keys(&[(3072, 2263), (4096, 6360), (4099, 9001)], &[], "")],
        ),
        ("EPSG:2263 + NAVD_1988, with heights in m", vec![text(&with_navd)]),
        ("EPSG:19999", vec![text("EPSG:19999"), keys(&[(1024, 1), (3072, 19999)], &[], "")]),
        ("Site grid", vec![text("Site grid")]),
    ]
}

#[test]
fn one_system_is_one_however_it_is_spelled_and_two_are_two() {
    let groups = spellings();
    let all = || groups.iter().flat_map(|(name, systems)| systems.iter().map(move |system| (*name, system)));
    let one = |name: &'static str| if name.contains("NAVD") { "EPSG:2263+5703" } else { name };
    for (name, system) in all() {
        assert_eq!(system.name().as_deref(), Some(name), "{system:?}");
        for (other_name, other) in all() {
            assert_eq!(system.same_as(other), one(name) == one(other_name), "{system:?} and {other:?}");
        }
    }
}

#[test]
fn a_system_survives_being_written_in_either_form() {
    for (name, systems) in spellings().into_iter().filter(|(name, _)| *name != "Site grid") {
        for system in systems {
            assert!(system.to_geo_keys().unwrap().same_as(&system), "{system:?}");
            assert_eq!(
                system.to_wkt().map(|wkt| text(&wkt).same_as(&system)),
                (name != "EPSG:19999").then_some(true)
            );
        }
    }
    let own = text("+proj=aea +lat_1=20 +lat_2=31 +lon_0=7 +ellps=intl +towgs84=-87,-98,-121 +units=ft");
    assert!(text(&own.to_wkt().unwrap()).same_as(&own) && own.to_geo_keys().unwrap().same_as(&own));
}

#[test]
fn a_datum_that_is_not_stated_counts_as_any_that_agrees_with_the_rest() {
    let bare = text("+proj=utm +zone=33 +ellps=GRS80 +towgs84=0,0,0");
    let codes = [25833, 32633, 23033].map(|code| bare.same_as(&CoordinateSystem::from_epsg(code)));
    assert_eq!((codes, bare.epsg()), ([true, false, false], None));
    assert!(!bare.same_as(&text("+proj=utm +zone=33 +ellps=GRS80 +towgs84=-199,74,246")));
}

#[test]
fn heights_in_the_usual_unit_make_no_compound_system() {
    assert!(keys(&[(3072, 26917), (4099, 9001)], &[], "").to_wkt().unwrap().starts_with("PROJCS"));
    assert_eq!(text("EPSG:2263").with_height_unit(Some(0.3048)), text("EPSG:2263"));
    let in_feet = CoordinateSystem::unknown_geographic().with_height_unit(Some(0.3048));
    let named = text("EPSG:4326").standing_in_for(Some(&in_feet)).unwrap();
    assert_eq!(named.name().unwrap(), "EPSG:4326, with heights in ft");
    assert!(!text("EPSG:4326").contradicts(&named) && text("EPSG:4326+5773").contradicts(&named));
    assert_eq!(text("EPSG:32633").standing_in_for(Some(&in_feet)), None);
}

#[test]
fn a_three_dimensional_system_is_written_as_geotiff_asks() {
    let Some(CoordinateSystem::GeoKeys { directory, .. }) = text("EPSG:4979").to_geo_keys() else { panic!() };
    assert_eq!(directory[8..16], [2048, 0, 1, 4326, 4096, 0, 1, 4979]);
    assert!(text("EPSG:4979").to_wkt().unwrap().starts_with("GEOGCRS"));
    assert_eq!(text("EPSG:4979").name().unwrap(), "EPSG:4979");
    // Other authorities' numbers pass for EPSG's in some files.
    let own =
        esri_long_island(0.3048).replace("UNIT[\"Unit\"", "AUTHORITY[\"EPSG\",\"41111\"],UNIT[\"Unit\"");
    assert!(text(&own).epsg().is_none() && text(&own).to_geo_keys().unwrap().same_as(&text(&own)));
}

#[test]
fn units_follow_from_the_definition() {
    let units = |system: &str| {
        [text(system).horizontal_unit(), text(system).vertical_unit()].map(|unit| unit.map(Unit::name))
    };
    assert_eq!(units("EPSG:2263"), [Some("US survey foot"); 2]);
    assert_eq!(units("EPSG:2222+5703"), [Some("foot"), Some("metre")]);
    assert_eq!(units("EPSG:4269+6360"), [Some("degree"), Some("US survey foot")]);
    assert_eq!(units("+proj=utm +zone=5 +vunits=ft"), [Some("metre"), Some("foot")]);
    assert_eq!(units("Site grid"), [None; 2]);
}

fn convert(from: &str, to: &str, point: [f64; 3]) -> [f64; 3] {
    Reprojection::new(&text(from), &text(to)).unwrap().apply(point).unwrap()
}

#[track_caller]
fn assert_near(found: [f64; 3], expected: [f64; 3], within: f64) {
    assert!((0..3).all(|axis| (found[axis] - expected[axis]).abs() < within), "{found:?}, not {expected:?}");
}

/// The expected values are PROJ 9.5's.
#[test]
fn points_go_where_proj_takes_them() {
    assert_near(
        convert("EPSG:4326", "EPSG:32618", [-74.5, 40.7, 12.0]),
        [542240.93213, 4505575.27549, 12.0],
        1e-4,
    );
    assert_near(
        convert("EPSG:32617", "EPSG:32618", [1040100.0, 4016750.0, 97.0]),
        [500024.11447, 4000033.56704, 97.0],
        1e-4,
    );
    assert_near(
        convert("EPSG:3857", "EPSG:32633", [1700000.0, 6100000.0, 5.0]),
        [520258.33514, 5311754.4149, 5.0],
        1e-4,
    );
    assert_near(
        convert("EPSG:4150", "EPSG:2056", [8.5, 47.4, 400.0]),
        [2680037.45312, 1250297.19761, 400.0],
        1e-4,
    );
    assert_near(
        convert("EPSG:4807", "EPSG:27572", [1.0, 52.5, 0.0]),
        [668125.92804, 2250411.30882, 0.0],
        1e-3,
    );
    assert_near(
        convert("EPSG:4979", "EPSG:4978", [11.0, 48.0, 500.0]),
        [4197489.24336, 815909.25673, 4717247.90253],
        1e-4,
    );
    assert_near(
        convert("EPSG:27700", "EPSG:32630", [400000.0, 300000.0, 80.0]),
        [567634.38894, 5827997.99087, 80.0],
        1e-2,
    );
}

#[test]
fn heights_change_their_unit_and_keep_their_datum() {
    let foot = 1200.0 / 3937.0;
    assert_near(
        convert("EPSG:2263", "EPSG:32118", [1e6, 2e5, 100.0]),
        [1e6 * foot, 2e5 * foot, 100.0 * foot],
        1e-5,
    );
    assert_near(
        convert("EPSG:26918+6357", "EPSG:26918+6360", [5e5, 4e6, 3.0]),
        [5e5, 4e6, -3.0 / foot],
        1e-9,
    );
    let warnings = |from, to| Reprojection::new(&text(from), &text(to)).unwrap().warnings().join("; ");
    assert_eq!(warnings("EPSG:26918+5703", "EPSG:2263+6360"), "");
    assert!(warnings("EPSG:26918+5703", "EPSG:26918+5702").contains("from NAVD88 height to NGVD29 height"));
    assert!(warnings("EPSG:27700", "EPSG:4326").contains("a few metres"));
}

#[test]
fn what_cannot_be_transformed_is_named() {
    let winkel = esri(WGS_84_ESRI, "Winkel_Tripel", &[("Standard_Parallel_1", 50.0)], 1.0);
    for (system, name) in
        [("EPSG:26717", "NAD27"), ("EPSG:19999", "EPSG:19999"), (&winkel, "Own"), ("Site grid", "Site grid")]
    {
        let error = Reprojection::new(&text(system), &text("EPSG:32617")).err().unwrap().to_string();
        assert!(error.contains(name) && error.contains("EPSG:32617"), "{error}");
        assert!(Reprojection::new(&text(system), &text(&format!(" {system}"))).unwrap().is_identity());
    }
    assert!(!text(&winkel).same_as(&text(&winkel.replace("50", "40"))));
    assert_eq!(
        Reprojection::new(&text("EPSG:4326"), &text("EPSG:32617")).unwrap().apply([-81.0, 91.0, 0.0]),
        None
    );
}

#[test]
fn text_that_is_no_system_is_refused_and_damage_does_no_harm() {
    let deep = "A[".repeat(20_000) + "1" + &"]".repeat(20_000);
    for bad in [
        "",
        "UTM 32",
        "EPSG:",
        "EPSG:99999",
        "EPSG:19999",
        "EPSG:5703",
        "+proj=utm +datum=Mars",
        "PROJCS[\"cut",
        &deep,
    ] {
        assert!(CoordinateSystem::parse(bad).is_err(), "{bad:.40}");
    }
    for end in 0..UTM_33_WKT_2.len() {
        let damaged = text(&format!("{}{}", &UTM_33_WKT_2[..end], &UTM_33_WKT_2[end + 1..]));
        assert!(damaged.same_as(&damaged.clone()) && damaged.to_wkt().is_some());
        std::hint::black_box((
            damaged.vertical_unit(),
            Reprojection::new(&damaged, &text("EPSG:4326")).is_ok(),
        ));
    }
}
