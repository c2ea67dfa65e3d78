"""Look-alikes, 3D objects and polynomials, in process and through a server with three shards."""

import asyncio
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import grpc
import numpy as np
import pytest
import trimesh
from harness import PARTS, picture_of
from test_cli import shapestream  # noqa: F401
from test_solids import lumpy, scan

from shapestream.client import (
    AsyncClient,
    BadInput,
    Cloud,
    Contour,
    Mesh,
    Shape,
    Solid,
    Status,
    Upload,
)
from shapestream.engine.implicit.meshes import mesh_file
from shapestream.engine.local import Local
from shapestream.protos import toolkit_pb2 as pb
from shapestream.protos import toolkit_pb2_grpc as rpc

ANGLES = np.linspace(0, 2 * np.pi, 200, endpoint=False)
CIRCLE = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def stl(seed):
    return Upload(f"lump-{seed}.stl", mesh_file(lumpy(seed), ".stl"))


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_look_alikes_follow_the_catalog(stocked):
    ranking = stocked.similar(picture_of("key"), 3, outlines=True)
    assert ranking.candidates[0].id == "key" and len(ranking.candidates) == 3
    assert len(ranking.rings) == len(ranking.candidates[0].rings) == 1 + len(PARTS["key"].holes)
    assert stocked.similar(PARTS["hook"], 1).candidates[0].score == pytest.approx(1, abs=0.01)
    stocked.remove("key")
    ranked = {each.id for each in stocked.similar(picture_of("key"), 100).candidates}
    assert ranked == PARTS.keys() - {"key"}


def test_near_duplicates_are_found_across_shards(stocked):
    hook = PARTS["hook"]
    flipped = Shape("twin", hook.outline * (-3, 3), tuple(each * (-3, 3) for each in hook.holes))
    stocked.enroll(flipped)
    assert [(p.first, p.second, p.mirrored) for p in stocked.near_duplicates()] == [
        ("hook", "twin", True)
    ]


def test_3d_objects_live_beside_shapes(stocked):
    stocked.enroll(stl(0), PARTS["key"], stl(1), stl(2))
    stocked.enroll(Solid("lump-3", lumpy(3).vertices))
    assert {e.id: e.points for e in stocked.list_shapes() if e.solid} == {
        **{f"lump-{n}": 4096 for n in range(3)},
        "lump-3": 2562,
    }
    cloud, pose = scan(lumpy(1), 1, 0.3)
    match = stocked.recognize_solid(cloud)
    assert match.id == "lump-1"
    assert match.matrix[:, :3] == pytest.approx(pose[:, :3], abs=0.02 * match.scale)
    assert stocked.recognize_solid(lumpy(2)).id == "lump-2"
    assert [found.id for found in stocked.recognize(picture_of("key")).objects] == ["key"]
    assert len(stocked.similar(PARTS["key"], 100).candidates) == len(PARTS)

    again = stocked.enroll_stream([stl(0), stocked.get("lump-1"), replace(stl(2), name="key.stl")])
    assert [each.status for each in again] == [Status.UNCHANGED, Status.UNCHANGED, Status.REFUSED]
    stocked.enroll(replace(PARTS["key"], id="lump-1"), replace=True)
    unknown = stocked.recognize_solid(cloud)
    assert unknown.id is None and unknown.matrix is None and unknown.reason


def test_the_index_of_both_kinds_is_kept_and_merged(tmp_path):
    with Local(tmp_path) as local:
        for seed, part in zip(range(4), PARTS.values(), strict=False):
            local.enroll(stl(seed), part)
            local.similar(part)
    files = set((tmp_path / "index").iterdir())
    assert len(files) == 2
    with Local(tmp_path) as local:
        assert local.recognize_solid(scan(lumpy(3), 3)[0]).id == "lump-3"
    assert set((tmp_path / "index").iterdir()) == files


def test_fits_are_distances_and_compare_as_such(recognizer):
    small, large = recognizer.fit(Contour(100 * CIRCLE)), recognizer.fit(Cloud(102 * CIRCLE), 6)
    assert (small.polynomial.degree, large.polynomial.degree) == (2, 6)
    assert small.polynomial([[101, 0]]) == pytest.approx(1, abs=0.1)
    assert recognizer.compare(small, large, "first").distance == pytest.approx(4, rel=0.1)
    ball = trimesh.creation.icosphere(4, 10)
    surface = recognizer.fit(Mesh(ball.vertices, ball.faces), 2)
    assert surface.polynomial([[0, 0, 10.2]]) == pytest.approx(0.2, abs=0.03)
    with pytest.raises(BadInput, match="curve cannot be compared with a surface"):
        recognizer.compare(small, surface)


@pytest.mark.parametrize(
    ("call", "arguments", "cause"),
    [
        ("similar", [PARTS["key"], 0], "top must be"),
        ("similar", [PARTS["key"], 2.5], "whole number"),
        ("similar", [stl(0)], "3D object"),
        ("similar", [Cloud(CIRCLE)], "loose points"),
        ("similar", ["missing.png"], "cannot read"),
        ("near_duplicates", [0], "tolerance"),
        ("recognize_solid", [PARTS["key"]], "a scan is"),
        ("recognize_solid", [Upload("a.stl", b"solid")], "not valid STL"),
        ("recognize_solid", [Mesh(np.eye(3), [[0, 1, -1]])], "names a vertex"),
        ("fit", [CIRCLE], "as a Contour"),
        ("fit", [Contour(CIRCLE), 0], "from 1 to 18"),
        ("fit", [Contour(CIRCLE[:10]), 4], "too few points"),
        ("fit", [Cloud(CIRCLE * (1, 0))], "collinear"),
    ],
)
def test_bad_input_names_its_cause(recognizer, call, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        getattr(recognizer, call)(*arguments)


def test_malformed_messages_are_refused(server):
    line = pb.Polynomial(dimension=2, coefficients=[0, 1, 1, 0], frame=[1, 0, 0, 0, 1, 0])
    no_points, ragged = pb.Fit(polynomial=line), pb.Fit(polynomial=line, points=[1, 2, 3])
    with grpc.insecure_channel(server.address) as channel:
        stub = rpc.ToolkitStub(channel)
        for method, request in [
            (stub.Similar, pb.SimilarRequest()),
            (stub.FitPolynomial, pb.FitRequest(data={"cloud": {"coordinates": [1, 2]}})),
            (stub.CompareFits, pb.CompareFitsRequest()),
            (stub.CompareFits, pb.CompareFitsRequest(first=no_points, second=no_points)),
            (stub.CompareFits, pb.CompareFitsRequest(first=ragged, second=ragged)),
        ]:
            with pytest.raises(grpc.RpcError) as caught:
                method(request)
            assert caught.value.code() is grpc.StatusCode.INVALID_ARGUMENT


def test_the_asyncio_client_answers_the_same(server):
    async def main():
        async with AsyncClient(server.address) as client:
            await client.enroll(PARTS["key"], replace(PARTS["key"], id="twin"), stl(0))
            assert (await client.similar(picture_of("key"), 1)).candidates[0].id == "key"
            assert [pair.second for pair in await client.near_duplicates()] == ["twin"]
            assert (await client.recognize_solid(stl(0))).id == "lump-0"
            fit = await client.fit(Contour(CIRCLE))
            assert (await client.compare(fit, fit)).cosine == pytest.approx(1)

    asyncio.run(main())


def test_similar_and_duplicates_commands(shapestream):  # noqa: F811
    for name, part in {"key": "key", "copy": "key", "hook": "hook"}.items():
        Path(f"{name}.png").write_bytes(picture_of(part))
    assert shapestream("enroll", ".")[0] == 0
    status, out, err = shapestream(
        "similar", "no.png", "hook.png", "--top", "2", "--json", "--sheet", "out/sheet.png"
    )
    missing, found = lines(out)
    assert status == 1 and "no.png: cannot read" in err and missing["candidates"] == []
    assert found["source"] == "hook.png" and len(found["candidates"]) == 2
    assert found["candidates"][0] == {"id": "hook", "score": pytest.approx(1, abs=0.01)}
    assert cv2.imread("out/sheet.png").shape == (170, 450, 3)
    with pytest.raises(BadInput, match="also an input"):
        shapestream("similar", "hook.png", "--sheet", "hook.png")
    (pair,) = lines(shapestream("duplicates", "--json")[1])
    assert (pair["first"], pair["second"]) == ("copy", "key")


def test_3d_files_go_through_the_catalog_commands(shapestream):  # noqa: F811
    Path("scans").mkdir()
    Path("lump-0.stl").write_bytes(stl(0).data)
    np.savetxt("scans/a.xyz", scan(lumpy(0), 0)[0].points)
    Path("scans/b.ply").write_text("no mesh")
    assert shapestream("enroll", "lump-0.stl")[0] == 0
    assert lines(shapestream("list", "--json")[1])[0]["solid"]
    status, out, _ = shapestream("recognize", "scans", "--json")
    good, bad = lines(out)
    assert status == 1 and bad["error"] and not bad["objects"]
    assert good["objects"][0]["id"] == "lump-0" and np.shape(good["objects"][0]["matrix"]) == (3, 4)
    Path("saved.jsonl").write_text(shapestream("get", "lump-0")[1])
    assert "unchanged" in shapestream("enroll", "saved.jsonl")[1]
    assert shapestream("remove", "lump-0")[0] == 0
    assert "no 3D object is enrolled" in shapestream("recognize", "scans/a.xyz")[1]


def test_fit_and_compare_commands(shapestream):  # noqa: F811
    np.savetxt("a.csv", 100 * CIRCLE, delimiter=",")
    np.savetxt("b.csv", 103 * CIRCLE, delimiter=",")
    (found,) = lines(shapestream("fit", "a.csv", "--json", "--plot", "a.png")[1])
    assert np.shape(found["coefficients"]) == (3, 3) and found["error"] < 0.5
    assert cv2.imread("a.png").std() > 0
    (found,) = lines(shapestream("compare", "a.csv", "b.csv", "--second-degree", "4", "--json")[1])
    assert found["distance"] == pytest.approx(9, rel=0.1) and found["second"]["degree"] == 4
    assert "A fit is poor" in shapestream("compare", "a.csv", "b.csv", "--degree", "1")[2]
    trimesh.creation.icosphere(3, 10).export("ball.obj")
    shapestream("fit", "ball.obj", "--degree", "2", "--mesh", "zero.ply")
    assert np.linalg.norm(trimesh.load("zero.ply").vertices, axis=1) == pytest.approx(10, abs=0.1)


def test_outlines_import_nothing_for_3d(tmp_path):
    script = f"""
import sys
from shapestream.cli.demo.parts import parts
from shapestream.engine.local import Local
with Local({str(tmp_path)!r}) as local:
    local.enroll(*parts().values())
    local.similar(parts()["key"])
assert not [name for name in sys.modules if name.startswith(("trimesh", "shapestream.engine.sol"))]
"""
    subprocess.run([sys.executable, "-c", script], check=True)
