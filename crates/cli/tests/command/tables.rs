//! Tables and matrices in text, through the commands that read them.

use std::fs;

use tiepoint_cloud::synthetic::Site;

use crate::Desk;

const POSE: [[f64; 4]; 4] =
    [[0.6, -0.8, 0.0, 1200.5], [0.8, 0.6, 0.0, 2.0], [0.0, 0.0, 1.0, -3.0], [0.0, 0.0, 0.0, 1.0]];

#[test]
fn a_matrix_reads_as_programs_print_and_save_it() {
    let rows = "0.6 -0.8 0 1200.5\n0.8 0.6 0 2\n0 0 1 -3\n0 0 0 1\n";
    let printed = "[[ 6.0000e-01 -8.0000e-01  0.0000e+00\n   1.2005e+03]\n [ 0.8 0.6 0. 2.]\n [ 0. 0. 1. -3.]\n [0. 0. 0. 1.]]";
    let listed = "[[0.6, -0.8, 0., 1200.5],\n [0.8, 0.6, 0., 2.],\n [0., 0., 1., -3.],\n [0., 0., 0., 1.]]";
    let by_columns = "0.6, 0.8, 0, 0, -0.8, 0.6, 0, 0, 0, 0, 1, 0, 1200.5, 2, -3, 1";
    let texts = [
        format!("# savetxt's header, 4 x 4\n{rows}"),
        rows.replace(' ', ";").replace("1200", "1 200").replace('.', ","),
        rows.lines().map(|row| format!("[12:30:05] {row}\r\n")).collect(),
        format!("0 0 1\n{rows}"),
        format!("T = [{}];", rows.replace('\n', ";")),
        format!("fitness=6.2e-01\nTransformation is:\n{printed}\n"),
        format!("array({listed}, dtype=float32)"),
        format!("tensor({listed}, device='cuda:0')"),
        listed.replace("0.6", "np.float64(0.6)"),
        (0..).zip(rows.lines()).fold(",0,1,2,3".to_owned(), |text, (index, row)| {
            format!("{text}\n{index},{}", row.replace(' ', ","))
        }),
        format!("{{\"class_name\": \"PoseGraph\", \"edges\": [{{\"transformation\": [{by_columns}]}}]}}"),
    ];
    let desk = Desk::new();
    let read = |bytes: &[u8]| {
        fs::write(desk.path("pose"), bytes).unwrap();
        tiepoint::read_matrix(&desk.path("pose")).map_err(|error| error.to_string())
    };
    texts.iter().for_each(|text| assert_eq!(read(text.as_bytes()), Ok(POSE), "{text}"));
    let header = format!("{:<117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (4, 4), }");
    let values: Vec<_> = POSE.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect();
    assert_eq!(read(&[b"\x93NUMPY\x01\0\x76\0", header.as_bytes(), &values].concat()), Ok(POSE));
    for (text, cause) in [
        (rows.replace("-3", "(3)"), "\"(3)\""),
        (rows.replace("0.8 0.6", "O.8 0.6"), "\"O.8\""),
        (rows.replace("0 0 0 1\n", ""), "has 12 numbers"),
        (format!("{listed}\n{listed}"), "more than one matrix"),
    ] {
        assert!(read(text.as_bytes()).is_err_and(|error| error.contains(cause)), "{text}");
    }
}

#[test]
fn the_file_of_a_starting_pose_is_an_input() {
    let (desk, pose) = (Desk::new(), "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n");
    for name in ["pose.txt", "a.xyz", "b.xyz"] {
        fs::write(desk.path(name), pose).unwrap();
    }
    let done = desk.run("register a.xyz b.xyz --init pose.txt -o pose.txt");
    assert!(done.status != 0 && done.stderr.contains("input"), "{}", done.stderr);
    assert_eq!(desk.read("pose.txt"), pose.as_bytes());
}

#[test]
fn a_conversion_counts_the_rows_that_it_drops_and_keeps_the_other_columns() {
    let desk = Desk::new();
    let text = "Name;Northing;Easting;Ortho Height\n#1;2,5;1,5;3,5\n#2;2,5;1,5;\n#3;;;\n";
    fs::write(desk.path("in.csv"), text).unwrap();
    let report = desk.json("convert in.csv -o out.csv", 0);
    assert!(report["warnings"][0].as_str().unwrap().contains("2 rows"), "{report}");
    assert_eq!(desk.read("out.csv"), b"x,y,z,Name\n1.5,2.5,3.5,\"#1\"\n");
}

#[test]
fn disabled_points_and_blunders_stay_out_of_the_fit_and_degrees_are_refused() {
    let (desk, site) = (Desk::new(), Site::building(1));
    for number in 0..2 {
        let cloud = site.scan(&Site::station(number, 16), 200_000, 0.002, 0);
        tiepoint::write_cloud(&desk.path(&format!("s{number}.ply")), &cloud).unwrap();
    }
    let rows = "#1,s0,-6,4,1.5,494,704,51.5,used\nT2,s0,5,4,2,505,704,52,used\nT3,s0,4,16,1,504.09,716,51,used\n\
                T4,s0,-5,15,3,495,715,53,used\nT5,s0,0,10,2,500,710,52,used\nT6,s0,1,1,1,9,9,9,disabled\n\
                T7,gone,1,1,1,9,9,9,disabled\n";
    let line = "register-all s0.ply s1.ply --control points.csv";
    fs::write(desk.path("points.csv"), format!("name,scan,x,y,z,E,N,H,status\n{rows}")).unwrap();
    let report = desk.json(line, 0);
    let points = report["control"]["points"].as_array().unwrap();
    let used: Vec<_> = points.iter().map(|point| point["used"].as_bool().unwrap()).collect();
    assert!(used == [true, true, false, true, true, false] && points[0]["name"] == "#1", "{report}");
    assert!(report["control"]["rmse"].as_f64().unwrap() < 1e-6);
    assert!(
        matches!(&report["warnings"].as_array().unwrap()[..], [only] if only.to_string().contains("T3 is left out"))
    );

    let degrees = "a,s0,0,0,0,8,47,400\nb,s0,76,0,0,8.001,47,400\nc,s0,0,111,0,8,47.001,400\n";
    for names in ["lon,lat,alt", "X,Y,Z"] {
        fs::write(desk.path("points.csv"), format!("name,scan,x,y,z,{names}\n{degrees}")).unwrap();
        let done = desk.run(&format!("{line} --scale free"));
        assert!(done.status == 1 && done.stderr.contains("degrees"), "{}", done.stderr);
    }
}
