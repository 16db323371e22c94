"""The other libraries' ways with point clouds, in the form that peers.py describes."""

import os

import numpy as np
from peers import Array, Call, Peer

# As in crates/bench/src/scans.rs.
RADIUS, NEIGHBOURS, SHIFT = 0.4, 30, (0.3, -0.2, 0.1)
# The peers must be told a size. These suit the facade.
COARSE_VOXEL, FINE_VOXEL = 0.3, 0.1


def open3d_fpfh(inputs: list[Array], threads: int) -> Call:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    import open3d

    def call() -> str:
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(inputs[0]))
        cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(NEIGHBOURS))
        cloud.orient_normals_to_align_with_direction()
        open3d.pipelines.registration.compute_fpfh_feature(
            cloud, open3d.geometry.KDTreeSearchParamRadius(RADIUS)
        )
        return ""

    return call


def small_gicp_steps(inputs: list[Array], threads: int) -> Call:
    import small_gicp

    # Its thinning also sorts the points, which speeds its searches. At this size it drops next to none.
    cloud, tree = small_gicp.preprocess_points(inputs[0], 0.001, NEIGHBOURS, threads)
    start = np.eye(4)
    start[:3, 3] = SHIFT

    def call() -> str:
        found = small_gicp.align(
            cloud,
            cloud,
            tree,
            start,
            "PLANE_ICP",
            1.0,
            threads,
            20,
            rotation_epsilon=0,
            translation_epsilon=0,
        )
        return f"{found.iterations + 1} steps"

    return call


def kiss_matcher_pair(inputs: list[Array], threads: int) -> Call:
    import kiss_matcher
    import small_gicp

    source, target = inputs

    def call() -> str:
        matcher = kiss_matcher.KISSMatcher(kiss_matcher.KISSMatcherConfig(COARSE_VOXEL))
        coarse, start = matcher.estimate(source.astype(np.float32), target.astype(np.float32)), np.eye(4)
        start[:3, :3], start[:3, 3] = coarse.rotation, coarse.translation
        small_gicp.align(target, source, start, downsampling_resolution=FINE_VOXEL, num_threads=threads)
        return ""

    return call


SCAN_PEERS = [
    Peer("Open3D", "fpfh", False, open3d_fpfh),
    Peer("small_gicp", "icp", False, small_gicp_steps),
    Peer("KISS-Matcher and small_gicp", "scan-pair", False, kiss_matcher_pair),
]
