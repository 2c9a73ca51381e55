#!/bin/sh
# Installs the checkout that this script is in, for a CI job.
#
#   install.sh FOLDER    makes FOLDER/bin/mtsanalyze, unless FOLDER already has this very version
#   install.sh --key     prints a name for that version, for the job's cache
#
# The first analysis leaves the compiled scanner in FOLDER. Cache FOLDER, and later jobs neither install nor compile.
set -eu

folder=${1:?give the folder to install into}
python=${PYTHON:-python3}
checkout=$(cd "$(dirname "$0")/.." && pwd)

key=$("$python" - "$checkout" <<'END'
import hashlib, os, pathlib, sys

checkout = pathlib.Path(sys.argv[1])
digest = hashlib.sha256(f"{os.path.realpath(sys.executable)} {sys.version}".encode())
for path in [checkout / "pyproject.toml", *sorted((checkout / "mtsanalyze").rglob("*"))]:
    if path.is_file() and "__pycache__" not in path.parts:
        digest.update(bytes(path.relative_to(checkout)) + path.read_bytes())
print(digest.hexdigest()[:24])
END
)

if [ "$folder" = --key ]; then
    echo "$key"
    exit
fi

stamp=$folder/mtsanalyze-installed
if [ -f "$stamp" ] && [ "$(cat "$stamp")" = "$key" ]; then
    echo "mtsanalyze is already installed in $folder."
    exit
fi
if [ ! -f "$stamp" ] && [ -e "$folder" ] && [ -n "$(ls -A "$folder")" ]; then
    echo "error: $folder holds something else, which will not be deleted. Give a new folder." >&2
    exit 2
fi

"$python" -m venv --clear "$folder"
echo unfinished >"$stamp"
"$folder/bin/python" -m pip install --quiet --disable-pip-version-check "${checkout}[live]"
# Compiled code would otherwise go to the user's cache folder, which the job does not keep.
libraries=$("$folder/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
echo 'import os, sys; os.environ.setdefault("NUMBA_CACHE_DIR", sys.prefix + "/cache")' >"$libraries/mtsanalyze-cache.pth"
echo "$key" >"$stamp"
