"""For `python -m mtsanalyze`, and the script to give to spark-submit."""

import os
import sys

if __name__ == "__main__":
    if sys.path[0] == (package := os.path.dirname(os.path.abspath(__file__))):
        sys.path[0] = os.path.dirname(package)
    from mtsanalyze.cli.main import main

    main()
