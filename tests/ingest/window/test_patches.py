import pytest

from ingest.window.patches import PathSet, patch_files

HUNK = "@@ -1 +1 @@\n-a\n+b\n"


@pytest.mark.parametrize(
    ("patch", "paths"),
    [
        (
            f"diff --git a/a/x y.py b/a/x y.py\n--- a/a/x y.py\t\n+++ b/a/x y.py\t\n{HUNK}",
            ["a/x y.py"],
        ),
        (f"diff --git a/x.py a/x.py\n--- a/x.py\n+++ a/x.py\n{HUNK}", ["a/x.py"]),
        ("diff --git a/old b/new\nrename from old\nrename to new\n", ["old", "new"]),
        ("diff --git a/old b/new\ncopy from old\ncopy to new\n", ["new"]),
        ("diff --git a/run b/run\r\nold mode 100644\r\nnew mode 100755\r\n", ["run"]),
        ('diff --git "a/caf\\303\\251" "b/caf\\303\\251"\nnew file mode 100644\n', ["café"]),
        (f"--- a/gone\n+++ /dev/null\n{HUNK}--- x.orig\t2025\n+++ x\t2025\n{HUNK}", ["gone", "x"]),
        (f"--- a/q.sql\n+++ b/q.sql\n@@ -1 +1 @@\n--- note\n+++ other\n{HUNK}", ["q.sql"]),
        (f"--- a/x\n+++ b/x\n@@ -1,9 +1,9 @@\n-a\n--- a/y\n+++ b/y\n{HUNK}", ["x", "y"]),
        ("*** Begin Patch\n*** Update File: ./x\n*** Move to: y\n*** Delete File: z", list("xyz")),
        ("No patch here.", []),
    ],
)
def test_patch_files(patch, paths):
    assert patch_files(patch) == paths


def test_paths_match_on_whole_folder_names():
    patch = PathSet(["src/app.py"])
    assert all(path in patch for path in ("src/app.py", "/testbed/src/app.py", "app.py"))
    assert not any(path in patch for path in ("lib/app.py", "/testbed/mysrc/app.py", "pp.py"))
