#!/usr/bin/env bash
# Writes a small, sound input of each format into the folder $2, with the tiepoint binary $1 and GDAL.
set -euo pipefail
tiepoint=$(realpath "$1") corpus=$(realpath "$2") sample=$(realpath sample/landsat8_224077_B4.tif)
depth_map=$(realpath api/formats/0.1/depth.tpdepth)
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT
cut() { gdal_translate -q -srcwin 0 0 20 18 "$sample" "$@"; }

for codec in NONE LZW DEFLATE ZSTD PACKBITS; do cut "$codec.tif" -co COMPRESS=$codec -a_scale 2; done
cut tiles.tif -b 1 -b 1 -ot Float32 -co TILED=YES -co BLOCKXSIZE=16 -co BLOCKYSIZE=16 -co INTERLEAVE=BAND -co COMPRESS=LZW -co PREDICTOR=3
cut big.tif -co BIGTIFF=YES -co ENDIANNESS=BIG -co NBITS=14
cut jpeg.tif -b 1 -b 1 -b 1 -ot Byte -scale -co COMPRESS=JPEG -co PHOTOMETRIC=YCBCR
cut fax.tif -ot Byte -scale 0 15000 0 1 -co NBITS=1 -co COMPRESS=CCITTFAX4
cut a.jp2 -of JP2OpenJPEG -co GeoJP2=NO
cut exif.jpg -ot Byte -scale -mo EXIF_Orientation=6 -mo 'EXIF_FocalLength=(4.5)' -mo EXIF_FocalLengthIn35mmFilm=24
printf 'x;y;z;r;g;b;intensity\n0,5;1;2;1;2;3;9\n3;4;5;4;5;6;8\n1;0;0;7;8;9;7\n' >a.csv
printf 'newmtl a\nKd 1 0 0\nTr 0.5\nmap_Kd -s 1 1 1 none.png\n' >a.mtl
printf 'mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nvt 0 1\nvn 0 0 1\ng b\nusemtl a\nf 1/1/1 2/1/1 3/1/1 -1/1/1\n' >a.obj
for kind in png pnm npy; do "$tiepoint" convert NONE.tif -o a.$kind; done
for kind in ply pcd las laz e57 xyz pts; do "$tiepoint" convert a.csv -o a.$kind; done
for kind in ply stl off glb; do "$tiepoint" convert a.obj -o mesh.$kind; done
printf 'ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\nelement face 1
property list uchar int vertex_indices\nend_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n' >text.ply
printf 'VERSION .7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F U\nCOUNT 1 1 1 1\nWIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA ascii\n1 2 3 4\n5 6 7 8\n' >text.pcd
printf 'solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid\n' >text.stl
printf '{"asset":{"version":"2.0"},"scenes":[{"nodes":[0]}],"nodes":[{"mesh":0,"scale":[1,2,1]}],
"meshes":[{"primitives":[{"attributes":{"POSITION":0},"mode":5}]}],"bufferViews":[{"buffer":0,"byteLength":36,"byteStride":12}],
"accessors":[{"bufferView":0,"componentType":5126,"count":3,"type":"VEC3"}],
"buffers":[{"byteLength":36,"uri":"data:;base64,%s"}]}' "$(head -c 36 /dev/zero | base64)" >a.gltf
printf '1\n2\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 2 3 0.5 1 2 3\n0 0 0 0.5 0 0 0\n' >a.ptx
printf 'scan,name,x,y,z,easting,northing,height,role\na.e57,T1,4.2,-7.9,1.5,465012.1,5250003.4,521.9,check\n' >a.control
printf 'WGS84 UTM 32N\n465012.1 5250003.4 521.9 10.5 20 a.jpg A\nnan nan nan 1.5 2 e.jpg B\n' >a.gcp
printf 'photo,lat,lon,height,accuracy\na.jpg,47.5,8.5,460.5,0.02\n' >a.positions
printf 'from,to,length (mm)\nA,B,500.5\n' >a.bars
printf 'image,person,view,x0,y0,x1,y1,x2,y2,visible\na.jpg,b,left,1.5,2,3,4,5,6,101\n' >a.labels
printf '# pairs\na.jpg "b c.jpg"\nd\\e.jpg;A.JPG\n' >a.pairs
printf 'tilt angle\n-60\n0.5\n60\n' >a.tlt
printf '1\na.png 9 0 4 0 9 4 0 0 1 1 0 0 0 1 0 0 0 1 0 0 5\n' >a.cameras
printf '1 OPENCV 8 8 9 9 4 4 0.1 0 0 0\n\f\n1 1 0 0 0 0 0 5 1 a.png\n1 2 -1 3 4 7\n\f\n7 1 2 3 4 5 6 0.5 1 1\n' >a.colmap
printf '{"version":1,"crs":"EPSG:32632","offset":[1,2,3],"files":[{"name":"input.json","xxh3":"0"}]}' >a.json
python3 - <<'END'
import sqlite3
from struct import pack

cameras, points = pack("<QIiQQ3d", 1, 1, 0, 8, 8, 9, 4, 4), pack("<QQ3d3BdQII", 1, 7, 1, 2, 3, 4, 5, 6, 0.5, 1, 1, 0)
images = pack("<QI7dI2sQ2dQ", 1, 1, 1, 0, 0, 0, 0, 0, 5, 1, b"a", 1, 3, 4, 7)
open("a.colmap-bin", "wb").write(b"\f\n".join([cameras, images, points]))
sqlite3.connect("a.db").executescript(f"""PRAGMA page_size = 512;
    CREATE TABLE cameras AS SELECT 1 camera_id, 0 model, 8 width, 8 height, x'{cameras[-24:].hex()}' params, 1 prior_focal_length;
    CREATE TABLE images AS SELECT 1 image_id, 'a' name, 1 camera_id UNION SELECT 2, 'b', 1;
    CREATE TABLE keypoints AS SELECT image_id, 1 rows, 2 cols, zeroblob(8) data FROM images;
    CREATE TABLE two_view_geometries AS SELECT 2147483649 pair_id, 1 rows, zeroblob(8) data, 3 config, zeroblob(72) F, NULL H;""")
END
python3 -c "import numpy; numpy.save('tilts.npy', numpy.ones((3, 4, 6), 'f4'))"
"$tiepoint" sirt tilts.npy --angles a.tlt --iterations 1 -o a.mrc
cp "$depth_map" a.tpdepth
rm -f ./*.xml
for file in *; do { echo "${file##*.}"; cat "$file"; } >"$corpus/$file"; done
