"""Segfold as a part of another build, with one operator and one type."""

import os
import sys

from project import CMAKE, SOURCE, Project, run


def test_fetch_content_with_a_small_choice(tmp_path):
    project = Project(SOURCE / "tests/install/subproject", tmp_path)
    launcher = [
        sys.executable,
        SOURCE / "tests/install/reuse_objects.py",
        os.environ["SEGFOLD_BUILD"],
    ]
    project.configure(
        FETCHCONTENT_SOURCE_DIR_SEGFOLD=SOURCE,
        Python_EXECUTABLE=sys.executable,
        CMAKE_BUILD_TYPE="Release",
        CMAKE_CXX_COMPILER_LAUNCHER=";".join(map(str, launcher)),
    )
    project.build()
    assert run(project.binary / "app").splitlines() == [
        "2 0 3",
        "5 lower_bound: it is not built: add it to SEGFOLD_OPERATORS",
        "5 equal_count: it is not built: add it to SEGFOLD_OPERATORS",
        "5 upper_bound: int32 is not built: add it to SEGFOLD_TYPES",
        "5 upper_bound: CUDA is not built: it needs the CUDA toolkit and SEGFOLD_CUDA=ON",
    ]
    generated = sorted(path.name for path in project.binary.rglob("kernels/*.o"))
    assert [name for name in generated if not name.endswith(".cpp.o")] == [
        "sgf_baseline_pack.o",
        "sgf_baseline_search.o",
    ]

    # It adds nothing to the installation of the project that holds it.
    run(CMAKE, "--install", project.binary, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()
