"""Every benchmark of accuracy and speed, one after another. Together they take over an hour.

    python benchmarks/run.py SHARED [NAME...]

SHARED holds data/ and the scoring tools/. faults.py, soak.py and limits.py are run by themselves.
"""

import subprocess
import sys
from pathlib import Path


def commands(shared):
    data = shared / "data"
    return {
        "recognition": [shared],
        "recognition_interfaces": [shared],
        "photos": [shared],
        "drawings": [data / "cad"],
        "belt": [shared],
        "stages": [shared],
        "peers": [shared],
        "scale": [shared],
        "crowds": [shared],
        "serving": [],
        "page": ["live"],
        "templates": [data],
        "template_interfaces": [data / "touching/nuclei"],
        "likeness": [data / "mpeg7", data / "kimia99"],
        "implicit": [],
        "solids": [data / "meshes"],
        "toolkit_interfaces": [data / "mpeg7", data / "meshes"],
        "paper": [data / "mpeg7"],
    }


def main(shared, *names):
    known, failed = commands(Path(shared)), []
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark is called {min(unknown)}; there are {', '.join(known)}")
    for name in names or known:
        print(f"\n# {name}", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        if subprocess.run([sys.executable, script, *known[name]]).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
